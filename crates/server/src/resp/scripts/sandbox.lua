-- Builds all that a script can reach. Nothing in it can be changed, so no run leaves anything for the next.
-- A function of Lua's own is offered only if its time is bounded by the memory that a script may use.
local call, pcall = ...
local error, type, tostring, setmetatable = error, type, tostring, setmetatable

local function sealed(name, members)
    setmetatable(members, { __index = function(_, key) error(name .. tostring(key) .. " is not available", 2) end })
    return setmetatable({}, {
        __index = members,
        __newindex = function(_, key) error(name .. tostring(key) .. " cannot be set; declare a local", 2) end,
    })
end

local function only(library, names)
    local members = {}
    for _, name in ipairs(names) do members[name] = library[name] end
    return members
end

-- The pattern functions are left out, since matching can take exponential time.
local strings = only(string, { "byte", "char", "format", "len", "lower", "reverse", "sub", "upper" })
local rep = string.rep
function strings.rep(text, count)
    return text == "" and "" or rep(text, count)
end
strings = sealed("string.", strings)
getmetatable("").__index = strings

local tables = only(table, { "concat", "getn" })
function tables.insert(list, ...)
    local place, value = ...
    if select("#", ...) < 2 then place, value = #list + 1, place end
    for at = #list, place, -1 do list[at + 1] = list[at] end
    list[place] = value
end
function tables.remove(list, place)
    place = place or #list
    local value = list[place]
    for at = place, #list do list[at] = list[at + 1] end
    return value
end

local globals = only(_G, { "assert", "error", "ipairs", "next", "pairs", "select", "tonumber", "tostring", "type" })
function globals.unpack(list, from, to)
    from, to = from or 1, to or #list
    if not (from >= 0 and from <= 4096 and to >= -1 and to <= 4096) then error("too many values to unpack", 2) end
    return unpack(list, from, to)
end
globals.string = strings
globals.table = sealed("table.", tables)
globals.math = sealed("math.", only(math, {
    "abs", "ceil", "floor", "fmod", "huge", "log", "log10", "max", "min", "modf", "pow", "random", "sqrt",
}))
globals.redis = sealed("redis.", {
    call = call,
    pcall = pcall,
    error_reply = function(text) return { err = text } end,
    status_reply = function(text) return { ok = text } end,
    replicate_commands = function() return true end,
    log = function() end,
    LOG_DEBUG = 0, LOG_VERBOSE = 1, LOG_NOTICE = 2, LOG_WARNING = 3,
})
globals.server = globals.redis
return sealed("the global ", globals)
