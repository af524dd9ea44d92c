//! Runs a script in Lua 5.1, which is Redis's. Each thread that runs scripts has one interpreter.
//!
//! A script runs on the thread that commits, so its limits are tight: what counter code needs, many times over.

use std::cell::RefCell;
use std::collections::HashMap;
use std::time::{Duration, Instant};

use cpu_time::ThreadTime;
use fahao_core::{Error, ErrorKind, Result};
use mlua::chunk::ChunkMode;
use mlua::{Function, HookTriggers, Lua, LuaOptions, MultiValue, StdLib, Table, VmState};

use crate::resp::command::{Arguments, Command};
use crate::resp::value::{self, Value};
use crate::service::Keys;

/// The most of a script's text, and of its arguments together.
pub(super) const MAX_SCRIPT_BYTES: usize = 16 << 10;
const INSTRUCTIONS_A_TICK: u32 = 20;
const MAX_TICKS: u32 = 2500;
const MAX_TIME: Duration = Duration::from_millis(10);
const MAX_MEMORY: usize = 256 << 10;
const MAX_REPLY_BYTES: usize = 4 << 10;
const MAX_REPLY_DEPTH: u32 = 8;
/// Beyond either, the interpreter lets its compiled scripts go.
const MAX_COMPILED: usize = 256;
const MAX_KEPT_BYTES: usize = 16 << 20;
/// Lua's numbers are doubles, which are exact up to here.
const MAX_EXACT: u64 = (1 << 53) - 1;

/// A script's SHA-1, in hex.
pub(super) type Digest = [u8; 40];

/// The script that is running on this thread.
#[derive(Default)]
struct Running {
    keys: Option<Keys>,
    ticks: u32,
    began: Option<(Instant, ThreadTime)>,
    /// Why it was stopped. No script can catch an error, since there is no `pcall`.
    failure: Option<Error>,
    /// A command's arguments, kept to be used again.
    frame: Vec<u8>,
}

struct Interpreter {
    lua: Lua,
    globals: Table,
    compiled: HashMap<Digest, Function>,
}

thread_local! {
    static INTERPRETER: RefCell<Option<Interpreter>> = const { RefCell::new(None) };
    static RUNNING: RefCell<Running> = RefCell::default();
}

/// Refuses text that is no script.
pub(super) fn check(digest: &Digest, text: &[u8]) -> Result<()> {
    with_interpreter(|interpreter| interpreter.compile(digest, text).map(drop))
}

/// Runs a script, whose time counts from when it `began`. An error of the kind `TooLarge` means that it reached a limit.
pub(super) fn run(
    digest: &Digest,
    text: &[u8],
    keys: Option<Keys>,
    arguments: &[Vec<u8>],
    began: ThreadTime,
) -> Result<(Option<Keys>, Value)> {
    with_interpreter(|interpreter| {
        let (script, lua) = (interpreter.compile(digest, text)?, &interpreter.lua);
        let list = |texts: &[Vec<u8>]| {
            let list = lua.create_table_with_capacity(texts.len(), 0)?;
            texts.iter().try_for_each(|text| list.raw_push(lua.create_string(text)?)).map(|()| list)
        };
        let lists = (list(keys.as_ref().map_or(&[], Keys::names))?, list(arguments)?);
        RUNNING.with_borrow_mut(|running| {
            let (frame, began) = (std::mem::take(&mut running.frame), Some((Instant::now(), began)));
            *running = Running { keys, frame, began, ..Running::default() }
        });
        lua.set_memory_limit(lua.used_memory() + MAX_MEMORY)?;
        let returned = script.call::<mlua::Value>(lists);
        let keys = RUNNING.with_borrow_mut(|running| running.keys.take());
        lua.set_memory_limit(0)?;
        Ok((keys, from_lua(&returned?, 0, &mut { MAX_REPLY_BYTES })?))
    })
}

fn with_interpreter<T>(work: impl FnOnce(&mut Interpreter) -> mlua::Result<T>) -> Result<T> {
    let outcome = INTERPRETER.with_borrow_mut(|kept| {
        let mut interpreter = kept.take().map_or_else(Interpreter::new, Ok)?;
        let outcome = work(&mut interpreter);
        if interpreter.compiled.len() < MAX_COMPILED && interpreter.lua.used_memory() < MAX_KEPT_BYTES {
            *kept = Some(interpreter);
        }
        outcome
    });
    outcome.map_err(|error| {
        RUNNING.with_borrow_mut(|running| running.failure.take()).unwrap_or_else(|| explain(&error))
    })
}

fn explain(error: &mlua::Error) -> Error {
    match error {
        mlua::Error::MemoryError(_) => over_limit(&format!("{} KiB of memory", MAX_MEMORY >> 10)),
        mlua::Error::CallbackError { cause, .. } => explain(cause),
        _ => {
            let text = error.to_string();
            let first_line = text.lines().next().unwrap_or_default();
            let shown = &first_line[..first_line.floor_char_boundary(256)];
            Error::invalid(format!("the script failed, and changed nothing: {shown}"))
        }
    }
}

fn over_limit(limit: &str) -> Error {
    Error::new(
        ErrorKind::TooLarge,
        format!("the script was stopped at its limit of {limit}, and changed nothing"),
    )
}

/// Ends the script with `error`.
fn stop(error: Error) -> mlua::Error {
    RUNNING.with_borrow_mut(|running| running.failure = Some(error));
    mlua::Error::runtime("stopped")
}

impl Interpreter {
    fn new() -> mlua::Result<Self> {
        let lua = Lua::new_with(StdLib::STRING | StdLib::TABLE | StdLib::MATH, LuaOptions::new())?;
        let call = lua.create_function(|lua, arguments| match command(&arguments).map_err(stop)? {
            Value::Refusal(error) => Err(stop(error)),
            value => to_lua(lua, value),
        })?;
        let pcall = lua.create_function(|lua, arguments| to_lua(lua, command(&arguments).map_err(stop)?))?;
        let globals = lua.load(include_str!("sandbox.lua")).set_name("=sandbox").call((call, pcall))?;
        lua.set_hook(HookTriggers::new().every_nth_instruction(INSTRUCTIONS_A_TICK), |_, _| {
            RUNNING.with_borrow_mut(Running::tick).map(|()| VmState::Continue).map_err(stop)
        })?;
        Ok(Self { lua, globals, compiled: HashMap::new() })
    }

    fn compile(&mut self, digest: &Digest, text: &[u8]) -> mlua::Result<Function> {
        if let Some(script) = self.compiled.get(digest) {
            return Ok(script.clone());
        }
        let chunk = self.lua.load([b"local KEYS, ARGV = ...; ", text].concat()).set_name("=script");
        // The parser of Lua 5.1 does not keep all that it holds from the collector.
        self.lua.gc_stop();
        let script = chunk.set_mode(ChunkMode::Text).set_environment(self.globals.clone()).into_function();
        self.lua.gc_restart();
        Ok(self.compiled.entry(*digest).or_insert(script?).clone())
    }
}

impl Running {
    fn tick(&mut self) -> Result<()> {
        self.ticks += 1;
        if self.ticks >= MAX_TICKS {
            return Err(over_limit(&format!("{} instructions", MAX_TICKS * INSTRUCTIONS_A_TICK)));
        }
        // Only the thread's own time counts, so that a busy machine fails no script. The clock is cheaper to read.
        match self.began.is_some_and(|(wall, own)| wall.elapsed() > MAX_TIME && own.elapsed() > MAX_TIME) {
            true => Err(over_limit(&format!("{MAX_TIME:?}"))),
            false => Ok(()),
        }
    }
}

/// `redis.call` and `redis.pcall`. An error stops the script, whichever it was.
fn command(arguments: &MultiValue) -> Result<Value> {
    RUNNING.with_borrow_mut(|Running { keys, frame, .. }| {
        let mut places = Vec::with_capacity(arguments.len());
        frame.clear();
        for argument in arguments {
            let start = frame.len();
            match argument {
                mlua::Value::String(text) => frame.extend_from_slice(&text.as_bytes()),
                mlua::Value::Integer(number) => {
                    frame.extend_from_slice(itoa::Buffer::new().format(*number).as_bytes())
                }
                mlua::Value::Number(number) => frame.extend_from_slice(number.to_string().as_bytes()),
                _ => return Err(Error::invalid("the arguments of redis.call must be strings or numbers")),
            }
            if frame.len() > MAX_SCRIPT_BYTES {
                return Err(over_limit(&format!("{MAX_SCRIPT_BYTES} bytes in a command")));
            }
            places.push(start..frame.len());
        }
        let no_keys =
            || Error::invalid("a script can use only the keys that it is given in KEYS, and this has none");
        match Command::parse(Arguments { frame, places: &places }) {
            Ok(command) => value::run(keys.as_mut().ok_or_else(no_keys)?, usize::MAX, command),
            Err(error) => Ok(Value::Refusal(error)),
        }
    })
}

fn to_lua(lua: &Lua, value: Value) -> mlua::Result<mlua::Value> {
    let text = |text: &[u8]| lua.create_string(text).map(mlua::Value::String);
    let field =
        |name: &str, content: &[u8]| lua.create_table_from([(name, text(content)?)]).map(mlua::Value::Table);
    let exact = |number: u64| match number {
        ..=MAX_EXACT => Ok(()),
        _ => Err(stop(Error::invalid("Lua would round a counter above 2^53, so count it with a plain INCR"))),
    };
    match value {
        Value::Null => Ok(mlua::Value::Boolean(false)),
        Value::Integer(number) => exact(number.unsigned_abs()).map(|()| mlua::Value::Number(number as f64)),
        Value::Number(number) => {
            exact(number).and_then(|()| text(itoa::Buffer::new().format(number).as_bytes()))
        }
        Value::Bulk(bytes) => text(&bytes),
        Value::Status(status) => field("ok", &status),
        Value::Failure(failure) => field("err", &failure),
        Value::Refusal(error) => {
            field("err", format!("ERR {}: {}", error.kind().code(), error.detail()).as_bytes())
        }
        Value::Array(values) => {
            let values =
                values.into_iter().map(|value| to_lua(lua, value)).collect::<mlua::Result<Vec<_>>>()?;
            lua.create_sequence_from(values).map(mlua::Value::Table)
        }
    }
}

/// What a script returned, by Redis's rules. `room` is how many more bytes the reply may take.
fn from_lua(returned: &mlua::Value, depth: u32, room: &mut usize) -> mlua::Result<Value> {
    let too_large =
        || stop(over_limit(&format!("{MAX_REPLY_BYTES} bytes and {MAX_REPLY_DEPTH} levels of reply")));
    let mut take = |bytes: usize| room.checked_sub(bytes).map(|left| *room = left).ok_or_else(too_large);
    take(if depth > MAX_REPLY_DEPTH { usize::MAX } else { 16 })?;
    let mut text = |text: &mlua::LuaString| take(text.as_bytes().len()).map(|()| text.as_bytes().to_vec());
    Ok(match returned {
        mlua::Value::Boolean(true) => Value::Integer(1),
        mlua::Value::Integer(number) => Value::Integer(*number),
        mlua::Value::Number(number) => Value::Integer(*number as i64),
        mlua::Value::String(bytes) => Value::Bulk(text(bytes)?),
        mlua::Value::Table(table) => match (table.raw_get("err")?, table.raw_get("ok")?) {
            (mlua::Value::String(failure), _) => Value::Failure(text(&failure)?),
            (_, mlua::Value::String(status)) => Value::Status(text(&status)?),
            _ => {
                let items = table.sequence_values().map(|item| from_lua(&item?, depth + 1, room));
                Value::Array(items.collect::<mlua::Result<_>>()?)
            }
        },
        _ => Value::Null,
    })
}
