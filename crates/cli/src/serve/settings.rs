//! Flags and variables, laid over the TOML file.

use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{BoolishValueParser, PossibleValuesParser, TypedValueParser};
use fahao_server::{Config, Io, LogFormat};

#[derive(clap::Args)]
// A switch can be turned off again, as --trust-store=false, so that a flag can always beat the file.
#[command(mut_args = |arg| match arg.get_value_names() {
    Some([name]) if name == "BOOL" => arg
        .num_args(0..=1)
        .require_equals(true)
        .default_missing_value("true")
        .value_parser(BoolishValueParser::new())
        .hide_possible_values(true),
    _ => arg,
})]
pub struct Settings {
    /// The TOML file
    #[arg(long, env = "FAHAO_CONFIG", value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// sqlite://, mysql://, postgres://, redis://, etcd:// or zookeeper:// [default: SQLite in the data folder]
    #[arg(long, env = "FAHAO_STORE", value_name = "URL", hide_env_values = true)]
    store: Option<String>,
    /// The folder for this node's own files [default: ./fahao-data]
    #[arg(long, env = "FAHAO_DATA_DIR", value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// Serving threads [default: one for each core]
    #[arg(long, env = "FAHAO_THREADS", value_name = "N")]
    threads: Option<usize>,
    /// How they reach the network; auto takes io_uring where the system allows it [default: auto]
    #[arg(long, env = "FAHAO_IO", value_name = "IO", value_parser = io())]
    io: Option<Io>,
    /// How long to keep serving after turning unready at shutdown, such as 5s [default: 0s]
    #[arg(long, env = "FAHAO_DRAIN_DELAY", value_name = "DURATION", value_parser = fahao_core::parse_duration)]
    drain_delay: Option<Duration>,
    /// The form of the log, which goes to standard error [default: text]
    #[arg(long, env = "FAHAO_LOG_FORMAT", value_name = "FORMAT", value_parser = log_format())]
    log_format: Option<LogFormat>,

    /// The HTTP listener, as HOST:PORT or unix:PATH [default: 127.0.0.1:7070]
    #[arg(long, env = "FAHAO_HTTP", value_name = "ADDR", help_heading = LISTENERS)]
    http: Option<String>,
    /// The Redis protocol listener [default: 127.0.0.1:7071]
    #[arg(long, env = "FAHAO_RESP", value_name = "ADDR", help_heading = LISTENERS)]
    resp: Option<String>,
    /// The gRPC listener [default: 127.0.0.1:7072]
    #[arg(long, env = "FAHAO_GRPC", value_name = "ADDR", help_heading = LISTENERS)]
    grpc: Option<String>,

    /// The host at which other nodes reach this one
    #[arg(long, env = "FAHAO_ADVERTISE", value_name = "HOST", help_heading = CLUSTER)]
    advertise: Option<String>,
    /// Use this worker number; the start fails if another node holds it
    #[arg(long, env = "FAHAO_WORKER", value_name = "N", help_heading = CLUSTER)]
    worker: Option<u64>,
    /// After a crash, resume inside the last window while the store is down
    #[arg(long, env = "FAHAO_OFFLINE_START", value_name = "BOOL", help_heading = CLUSTER)]
    offline_start: Option<bool>,
    /// Accept a store whose settings may lose acknowledged writes, and so repeat IDs
    #[arg(long, env = "FAHAO_TRUST_STORE", value_name = "BOOL", help_heading = CLUSTER)]
    trust_store: Option<bool>,
    /// When the store loses writes, skip this many numbers and go on unattended
    #[arg(long, env = "FAHAO_AUTO_RECOVER_MARGIN", value_name = "N", help_heading = CLUSTER)]
    auto_recover_margin: Option<u64>,

    /// A secret with every scope on every generator
    #[arg(long, env = "FAHAO_ADMIN_TOKEN", value_name = "T", help_heading = ACCESS)]
    #[arg(hide_env_values = true, allow_hyphen_values = true)]
    admin_token: Option<String>,
    /// Let callers with no token issue IDs, and nothing else; with patterns such as 'leaf-*,order', from those alone
    #[arg(long, env = "FAHAO_ALLOW_ANONYMOUS", value_name = "BOOL|PATTERNS", help_heading = ACCESS)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    allow_anonymous: Option<String>,
    /// The certificate chain, in PEM; every TCP listener then speaks TLS alone
    #[arg(long, env = "FAHAO_TLS_CERT", value_name = "FILE", help_heading = ACCESS)]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key, in PEM
    #[arg(long, env = "FAHAO_TLS_KEY", value_name = "FILE", help_heading = ACCESS, hide_env_values = true)]
    tls_key: Option<PathBuf>,
    /// Require client certificates signed by one of these authorities
    #[arg(long, env = "FAHAO_TLS_CLIENT_CA", value_name = "FILE", help_heading = ACCESS)]
    tls_client_ca: Option<PathBuf>,
}

const LISTENERS: &str = "Listeners (when any is named, the others are off)";
const CLUSTER: &str = "Cluster";
const ACCESS: &str = "Access";

fn io() -> impl TypedValueParser<Value = Io> {
    PossibleValuesParser::new(["auto", "uring", "epoll"]).map(|word| match word.as_str() {
        "uring" => Io::Uring,
        "epoll" => Io::Epoll,
        _ => Io::Auto,
    })
}

fn log_format() -> impl TypedValueParser<Value = LogFormat> {
    PossibleValuesParser::new(["text", "json"])
        .map(|word| if word == "json" { LogFormat::Json } else { LogFormat::Text })
}

impl Settings {
    /// Reads the file, and lays these over it.
    pub fn load(&self) -> fahao::Result<Config> {
        let mut config = self.config.as_ref().map_or_else(|| Ok(Config::default()), Config::load)?;
        macro_rules! overlay {
            ($($key:ident)+) => {$(
                if let Some(value) = &self.$key {
                    config.$key = Clone::clone(value).into();
                }
            )+};
        }
        overlay!(store data_dir threads io drain_delay log_format http resp grpc advertise worker offline_start);
        overlay!(trust_store auto_recover_margin tls_cert tls_key tls_client_ca);
        if let Some(text) = &self.allow_anonymous {
            let switch =
                BoolishValueParser::new().parse_ref(&clap::Command::default(), None, text.as_ref()).ok();
            config.allow_anonymous = switch == Some(true);
            config.anonymous_generators =
                switch.is_none().then(|| text.split(',').map(|pattern| pattern.trim().into()).collect());
        }
        config.admin_token = self.admin_token.as_deref().map(Into::into).or(config.admin_token);
        Ok(config)
    }
}
