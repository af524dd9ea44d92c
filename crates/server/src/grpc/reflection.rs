//! Server reflection, by which tools such as grpcurl learn the services. Its two versions differ only in name.

use prost::Message;

use super::call::Call;
use super::messages::Text;
use super::status::Status;

/// The files in `proto/`, compiled. `tests/grpc_client.py` checks this, and says how to remake it.
const DESCRIPTORS: &[u8] = include_bytes!("descriptors.bin");

const NOT_FOUND: i32 = 5;

/// A list of compiled files: a `FileDescriptorSet`, and a `FileDescriptorResponse` too.
#[derive(Message)]
struct Files {
    #[prost(bytes, repeated, tag = 1)]
    files: Vec<Vec<u8>>,
}

/// The names in a compiled file.
#[derive(Message)]
struct File {
    #[prost(string, tag = 1)]
    name: String,
    #[prost(string, tag = 2)]
    package: String,
    #[prost(message, repeated, tag = 4)]
    messages: Vec<Text>,
    #[prost(message, repeated, tag = 6)]
    services: Vec<Text>,
}

#[derive(Message)]
struct Request {
    #[prost(string, tag = 1)]
    host: String,
    #[prost(string, optional, tag = 3)]
    file_by_filename: Option<String>,
    #[prost(string, optional, tag = 4)]
    file_containing_symbol: Option<String>,
    #[prost(string, optional, tag = 6)]
    all_extension_numbers_of_type: Option<String>,
    #[prost(string, optional, tag = 7)]
    list_services: Option<String>,
}

#[derive(Message)]
struct Response {
    #[prost(string, tag = 1)]
    valid_host: String,
    #[prost(bytes, tag = 2)]
    original_request: Vec<u8>,
    #[prost(message, optional, tag = 4)]
    files: Option<Files>,
    /// Names the type; none has extensions.
    #[prost(message, optional, tag = 5)]
    extensions: Option<Text>,
    #[prost(message, optional, tag = 6)]
    services: Option<Services>,
    #[prost(message, optional, tag = 7)]
    error: Option<Failure>,
}

#[derive(Message)]
struct Services {
    #[prost(message, repeated, tag = 1)]
    names: Vec<Text>,
}

#[derive(Message)]
struct Failure {
    #[prost(int32, tag = 1)]
    code: i32,
    #[prost(string, tag = 2)]
    message: String,
}

impl File {
    fn full_name(&self, part: &Text) -> String {
        format!("{}.{}", self.package, part.text)
    }

    fn answers(&self, request: &Request) -> bool {
        let holds = |symbol: &str| {
            let mut names = self.messages.iter().chain(&self.services).map(|part| self.full_name(part));
            names.any(|name| {
                symbol.strip_prefix(&name).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
            })
        };
        request.file_by_filename.as_ref() == Some(&self.name)
            || request.file_containing_symbol.as_deref().is_some_and(holds)
    }
}

pub(super) async fn serve(call: &mut Call<'_>) -> Result<(), Status> {
    let compiled = Files::decode(DESCRIPTORS)?.files;
    let files: Vec<_> = compiled.iter().map(|bytes| File::decode(&bytes[..])).collect::<Result<_, _>>()?;
    let mut request = Request::default();
    while call.next(&mut request).await? {
        let mut response = Response {
            valid_host: request.host.clone(),
            original_request: request.encode_to_vec(),
            ..Response::default()
        };
        if request.list_services.is_some() {
            let names =
                files.iter().flat_map(|file| file.services.iter().map(|service| file.full_name(service)));
            response.services = Some(Services { names: names.map(|text| Text { text }).collect() });
        } else if let Some(text) = request.all_extension_numbers_of_type.take() {
            response.extensions = Some(Text { text });
        } else if let Some(index) = files.iter().position(|file| file.answers(&request)) {
            response.files = Some(Files { files: vec![compiled[index].clone()] });
        } else {
            response.error = Some(Failure { code: NOT_FOUND, message: "no such file or symbol".into() });
        }
        call.reply(&response);
    }
    Ok(())
}
