-- KEYS[i] is an operation's namespace. ARGV holds its name, expected token ('' for none) and new record
-- ('' to change nothing, '-' to delete), and last of all whether the commit may pass maxmemory.
-- Redis cannot undo a script, so all checks come before any write.
for i, namespace in ipairs(KEYS) do
  local found = redis.call('HGET', namespace, ARGV[3 * i - 2])
  if (found and string.sub(found, 1, 16) or '') ~= ARGV[3 * i - 1] then return 0 end
  -- A refused right must not stop the script between two writes.
  local write = ARGV[3 * i] == '-' and 'HDEL' or ARGV[3 * i] ~= '' and 'HSET'
  if write and redis.acl_check_cmd and not redis.acl_check_cmd(write, namespace, '', '') then
    return redis.error_reply('NOPERM ' .. write)
  end
end
-- A full Redis refuses a script only at its first write, and never refuses HDEL. No record has so long a name.
if ARGV[#ARGV] == '1' then redis.pcall('HDEL', KEYS[1], string.rep(' ', 1024)) end
for i, namespace in ipairs(KEYS) do
  local name, record = ARGV[3 * i - 2], ARGV[3 * i]
  if record == '-' then
    redis.call('HDEL', namespace, name)
  elseif record ~= '' then
    redis.call('HSET', namespace, name, record)
  end
end
return 1
