// The console's own words in English. zh.js must have the same shape, which the type checker sees to.

/** @typedef {(value: string) => string} Phrase */
/** @typedef {(first: string, second: string) => string} PhraseOfTwo */
/** @typedef {(count: number) => string} Counted */

export const en = {
  otherLanguage: "中文",
  switchTheme: "Switch between light and dark",
  skip: "Skip to content",
  loading: "Loading…",
  units: ["d", "h", "m", "s"],
  yes: "Yes",
  no: "No",
  nav: { generators: "Generators", nodes: "Nodes", store: "Store", decode: "Decoder", new: "New generator" },
  /** @type {Record<string, string>} */
  kinds: { snowflake: "Snowflake", trend: "Trend", strict: "Strict", dense: "Dense", uuid: "UUID", ulid: "ULID" },
  health: {
    verdicts: { healthy: "Healthy", warning: "Warning", critical: "Critical" },
    unknown: "Unknown",
    unreachable: "The node does not answer",
    refused: "The node did not give its figures",
    stale: "What you see may be out of date. Retrying.",
    /** @type {Counted} */
    more: (count) => (count === 1 ? "1 more problem" : `${count} more problems`),
    /** @type {Record<string, (params: Record<string, string>) => [title: string, advice: string]>} By the server's code. */
    findings: {
      halted: () => ["The cluster has stopped issuing", "The store lost writes. Find out why, then plan a recovery on the Store page."],
      store_down: ({ nodes }) => [
        "The store is down",
        `It cannot be reached from ${nodes}. Snowflake and trend generators run on their reserves; strict and dense ones stop.`,
      ],
      roll_call: ({ missing }) => [
        "Nodes have not checked in after a failover",
        `New reservations wait for ${missing}. Bring them back. If they are gone for good, stop the old primary and recover.`,
      ],
      grants_held: () => [
        "New reservations are waiting",
        "Reserves are still served. If a replica is named below, make sure that it was not promoted, then run “fahao excuse”.",
      ],
      exhausted: ({ generator }) => [
        `“${generator}” has run out of numbers`,
        "If it resets, it resumes with its next period. Otherwise move its callers to a generator whose IDs cannot equal its own.",
      ],
      layout_ended: ({ generator, time }) => [
        `The layout of “${generator}” ended on ${time}`,
        "Move its callers to a generator whose IDs cannot equal its own. A later epoch alone would repeat them.",
      ],
      nearly_exhausted: ({ generator, percent }) => [
        `“${generator}” has used ${percent}% of its numbers`,
        "Check that the rest will last. If not, prepare a generator whose IDs cannot equal its own.",
      ],
      layout_ending: ({ generator, time }) => [
        `The layout of “${generator}” ends on ${time}`,
        "Prepare a generator whose IDs cannot equal its own. A later epoch alone would repeat them.",
      ],
      replica_silent: ({ address }) => [`The replica ${address} is not confirming writes`, "Do not promote it until it has caught up."],
      replica_excused: ({ address }) => [`The replica ${address} is not being waited for`, "It may lack reservations. Do not promote it until it has caught up."],
      replicas_unguarded: () => ["A failover may need an operator", "List the store’s servers in its URL, and add “replicas=all”."],
      clock_alarm: ({ node }) => [`The clock of ${node} is not trusted`, "IDs stay unique. Check its time synchronization."],
      node_silent: ({ node }) => [`The node ${node} has gone silent`, "It neither answers nor reports to the store. Check that it is running."],
      node_unreachable: ({ node }) => [`The node ${node} does not answer`, "What it issues is missing from the figures."],
      generator_unreadable: ({ generator }) => [`The generator “${generator}” cannot be read`, "The other generators are served as usual."],
    },
  },
  token: {
    title: "This node needs a token",
    help: "Paste a token’s secret. It stays in this tab until you close it.",
    secret: "Secret",
    submit: "Sign in",
    signOut: "Sign out",
    wrong: "That secret belongs to no token.",
    /** @type {Phrase} */
    lacks: (scope) => `This page needs a token with the scope “${scope}”.`,
    issueOnly: "This token has no use for the console",
    issueOnlyCure: "Sign out, and use a token with the scope “monitor”, “decode” or “admin”.",
  },
  form: {
    cancel: "Cancel",
    noAnswer: "The node did not answer. Check the connection, and try again.",
    wholeNumber: "A whole number, in digits only",
    /** @type {Phrase} */
    typeName: (name) => `Type “${name}” to confirm`,
    /** @type {Phrase} */
    example: (value) => `e.g. ${value}`,
    /** @type {Phrase} */
    notASegment: (text) => `“${text}” is neither a name nor an ID.`,
  },
  overview: {
    rate: "IDs a second",
    /** @type {(seen: number, all: number) => string} */
    onSome: (seen, all) => `only ${seen} of ${all} nodes counted`,
    onAll: "all nodes together",
    /** @type {Phrase} */
    perSecond: (rate) => `${rate}/s`,
    clients: "Reserved by clients",
    clientMean: "mean of 5 minutes",
    /** @type {Counted} */
    clientWorkers: (count) => (count === 1 ? "and 1 worker number" : `and ${count} worker numbers`),
    /** @type {Counted} */
    workersHeld: (count) => (count === 1 ? "worker number" : "worker numbers"),
    noClients: "nothing lately",
    /** @type {Phrase} */
    byClients: (rate) => `+${rate} to clients`,
    /** @type {Counted} */
    clientCount: (count) => (count === 1 ? "+1 client" : `+${count} clients`),
    chartNote: "IDs a second from nodes",
    quiet: "No IDs are being issued.",
    onlyClients: "Only clients are issuing, from what they have reserved.",
    liveNodes: "Live nodes",
    /** @type {Counted} */
    lost: (count) => `${count} not answering`,
    noneLost: "none missing",
    reserve: "Time left without the store",
    /** @type {Phrase} */
    shortest: (name) => `shortest: ${name}`,
    noReserve: "no reserve in use",
    now: "now",
    name: "Name",
    kind: "Kind",
    lastMinute: "Last minute",
    left: "Without the store",
    capacity: "Capacity",
    filter: "Filter by name",
    sort: "Sort",
    /** @type {Record<string, string>} */
    sorts: { name: "By name", rate: "Busiest first", left: "Least time left first", used: "Fullest first" },
    /** @type {(shown: number, all: number) => string} */
    count: (shown, all) => `${shown < all ? `${shown} of ` : ""}${all} ${all === 1 ? "generator" : "generators"}`,
    none: "No generators to show.",
    /** @type {Phrase} */
    more: (count) => `${count} more: filter or sort to find them.`,
    /** @type {Phrase} */
    until: (year) => `until ${year}`,
    /** @type {Phrase} */
    used: (share) => `${share} used`,
    exhausted: "Exhausted",
    unused: "Not in use",
    stops: "Stops",
    stopsWithLease: "Stops with its lease",
    unaffected: "Unaffected",
  },
  generator: {
    definition: "Definition",
    layout: "Layout",
    decode: "Decode an ID",
    edit: "Edit",
    delete: "Delete…",
    missing: "There is no such generator, or your token does not cover it.",
  },
  take: {
    title: "Take an ID",
    spends: "The ID is a real one, and nobody else will get it.",
    /** @type {Phrase} */
    sure: (name) => `Take the next number of “${name}”?`,
    spendsDense: "This sequence skips no numbers. If you do not use this one, your records will have a gap.",
    key: "Key",
    ownCounter: "Leave it blank for the generator’s own counter.",
    date: "Business date",
    /** @type {Phrase} */
    dateHint: (span) => `Up to ${span} back. Leave it blank for today.`,
    /** @type {Phrase} */
    fieldHint: (highest) => `The caller’s field, from 0 to ${highest}.`,
    submit: "Take an ID",
    asCommand: "The same with curl",
    lost: "No answer came. An ID may have been spent, which does no harm. Try again.",
    lostDense: "No answer came. Press again without changing anything: if a number was spent, you get that one.",
  },
  counter: {
    title: "Counter",
    issued: "Last issued",
    reserved: "Reserved up to",
    floor: "Floor",
    last: "Highest possible",
    none: "None",
    issuedNote: "This is the counter for calls with no key.",
    reservedNote: "Nodes reserve ahead, so the numbers issued so far are at or below what is reserved.",
    perPeriod: "This is for the present period only.",
    raw: "Numbers are counted before formatting and scrambling.",
  },
  keys: {
    title: "Counters by key",
    find: "Find a key",
    submit: "Look up",
    next: "Next page",
    none: "No key has been used yet.",
    noMore: "There are no keys on this page.",
    /** @type {Phrase} */
    hex: (digits) => `hex ${digits}`,
  },
  raise: {
    title: "Raise the counter",
    lead: "Later numbers will be higher than the one you give, such as the last of an old system.",
    noKey: "none",
    key: "Key to raise",
    above: "Go on above",
    submit: "Raise…",
    /** @type {PhraseOfTwo} */
    keyOf: (key, name) => `${name}, key ${key}`,
    /** @type {PhraseOfTwo} */
    sure: (subject, above) => `Raise “${subject}” above ${above}?`,
    action: "Raise",
    fromNothing: "It has not been used yet.",
    /** @type {Phrase} */
    fromIssued: (number) => `Its last number was ${number}.`,
    /** @type {Phrase} */
    fromReserved: (number) => `It is reserved up to ${number}.`,
    noChange: "It is high enough already, and will not be lowered.",
    leavesGap: "The numbers in between are skipped, which leaves a gap.",
    dropsReserves: "Nodes drop the lower numbers that they hold. Clients, and nodes cut off from the store, keep theirs.",
    forGood: "A counter never goes down, so this cannot be undone.",
    exhausts: "That leaves no number at all: every call will fail.",
    /** @type {Phrase} */
    uses: (share) => `That uses up ${share} of all its numbers.`,
    waiting: "Raising. This takes a few seconds…",
    unanswered: "No answer came, so it may or may not have been raised. It is safe to do again.",
    /** @type {PhraseOfTwo} */
    done: (subject, above) => `“${subject}” goes on above ${above}.`,
  },
  edit: {
    /** @type {Phrase} */
    title: (name) => `Edit ${name}`,
    lead: "Whatever decides how an ID looks is frozen, because a change could repeat an ID.",
    settings: "Settings",
    present: "The definition now",
    submit: "Review changes",
    nothing: "Nothing would change.",
    /** @type {Phrase} */
    sure: (name) => `Change “${name}”?`,
    changes: "Changes",
    setting: "Setting",
    from: "From",
    to: "To",
    unset: "not set",
    password: "The same, with another password",
    forGood: "Check this with care: a larger increment, or a move to a key file, cannot be undone.",
    reach: "Every node follows within about a second. If you keep definitions in a file, change it too, or the next “fahao apply” undoes the edit.",
    action: "Save changes",
    raced: "Someone else has just edited this generator, as shown below, so nothing was saved. The form now has their changes and yours. Review it again.",
    unanswered: "No answer came, so the change may or may not have been saved. It is safe to review and save again.",
    done: "The changes are saved.",
    /** @type {Phrase} */
    mark: (number) => `A site that takes over the freed numbers must start above ${number}.`,
    /** @type {Phrase} */
    ceiling: (time) => `A site that takes over the freed worker numbers must not issue before ${time}.`,
  },
  remove: {
    /** @type {Phrase} */
    title: (name) => `Delete “${name}”?`,
    /** @type {Phrase} */
    busy: (rate) => `It is in use now. IDs a second: ${rate}.`,
    effects: [
      "Within about a second, nodes refuse every call for its IDs, and to decode them.",
      "Clients go on until they have used what they have reserved.",
      "The store remembers how far it got. Once it has been used, the name can come back only with the same frozen settings.",
    ],
    action: "Delete generator",
    /** @type {Phrase} */
    done: (name) => `“${name}” is deleted.`,
  },
  nodes: {
    lead: "Every node of this site, as it is now.",
    node: "Node",
    thisNode: "serving this page",
    live: "Live",
    /** @type {Phrase} */
    silentFor: (time) => `Silent for ${time}`,
    unreachable: "Not answering",
    unasked: "Reporting",
    noStore: "No store",
    alarm: "Clock alarm",
    notCounted: "not counted",
    why: {
      unreachable: "It does not answer other nodes. This is its last report to the store.",
      unasked: "It cannot be asked: it has no address, or the cluster awaits “fahao upgrade”. This is its last report to the store.",
      silent: "It neither answers nor reports, and is taken for dead.",
    },
    version: "Version",
    uptime: "Uptime",
    witness: "Clock vs. store or peers",
    offset: "Clock vs. time in IDs",
    holds: "Holds",
    /** @type {Phrase} */
    workers: (numbers) => `worker ${numbers}`,
    owner: "owner",
    generator: "Generator",
    idle: "No generator has been used here yet.",
    /** @type {Phrase} */
    more: (count) => `And ${count} more. Each generator’s page lists its nodes.`,
    loans: "Worker numbers that clients hold",
    worker: "Worker number",
    client: "Client",
    windowLeft: "Reserved for",
  },
  store: {
    lead: "The database that the nodes share, as the node serving this page sees it.",
    state: "State",
    connection: "Connection",
    up: "Up",
    down: "Down",
    issuing: "Reservations",
    going: "Allowed",
    waiting: "Waiting",
    halted: "Stopped",
    format: "Store format",
    term: "Failover term",
    site: "Site",
    onlySite: "The only site, with all numbers",
    /** @type {PhraseOfTwo} */
    share: (site, parts) => `${site}, with one in ${parts} of the numbers and worker numbers`,
    missing: "Nodes that have not checked in since the failover",
    upgrade: "Every node can use a newer format. Run “fahao upgrade” once you will not go back to the older version.",
    servers: "Primary and replicas",
    noServers: "Replicas are listed here when the store’s URL names them and has “replicas=all”.",
    server: "Server",
    address: "Address",
    standing: "Standing",
    /** @type {Record<string, [label: string, meaning: string]>} */
    standings: {
      primary: ["Primary", "Takes the writes."],
      awaited: ["Awaited", "Has every reservation, so it may be promoted."],
      silent: ["Silent", "Is not confirming writes. Do not promote it."],
      excused: ["Excused", "May lack reservations. Do not promote it."],
    },
  },
  recovery: {
    title: "Recovery plan",
    lead: "After a restore or a loss of writes, every generator must skip a margin of numbers. A snowflake’s margin is in seconds. The plan proposes the margins, and changes nothing.",
    lost: "Time lost",
    lostHint: "From the backup until issuing stopped. If blank, at least an hour.",
    rate: "Peak IDs a second",
    rateHint: "Of the busiest counter. If blank, ten times each counter’s average.",
    submit: "Make a plan",
    assumed: "Time taken as lost",
    site: "It would resume as",
    missing: "Nodes that are not reporting",
    noneMissing: "None",
    /** @type {Phrase} */
    margin: (number) => `margin ${number}`,
    known: "What is known",
    why: "Why this margin",
    cost: "What it costs",
    /** @type {Phrase} */
    more: (count) => `And ${count} more, which the command covers. “fahao recover --plan” lists them all.`,
    next: "To recover",
    steps: [
      "Make sure that only one database server takes writes, and that every node uses it.",
      "Stop any node that cannot reach that server. Keep the others running.",
      "Run the command below. Then repeat any edit, deletion or raise that was made in the lost time.",
    ],
  },
  decoder: {
    lead: "Paste an ID to see which generator made it, when, and what each bit means.",
    any: "Find it for me",
    submit: "Decode",
    empty: "Nothing has been decoded yet.",
    only: "is the only generator that could have made this ID.",
    asNamed: "is the generator that you chose. Another would read the ID differently.",
    noMatch: "None of the generators that you may see could have made this ID. To learn why one could not, choose it and decode again.",
    /** @type {Phrase} */
    ambiguous: (count) => `The ID alone cannot tell: ${count} generators could have made it. Choose one.`,
    candidates: "Possible generators",
    wouldBe: "It would be",
    /** @type {Phrase} */
    madeAt: (time) => `made at ${time}`,
    /** @type {Phrase} */
    numbered: (number) => `number ${number}`,
    /** @type {Phrase} */
    more: (count) => `And ${count} more.`,
    time: "Time (UTC)",
    localTime: "Your time",
    unixMs: "Unix milliseconds",
    number: "Number",
    period: "Period",
    holder: "Worker number held by",
    key: "Key",
    raw: "Before formatting and scrambling",
  },
  layout: {
    /** @type {Counted} */
    bits: (count) => (count === 1 ? "1 bit" : `${count} bits`),
    epoch: "Epoch",
    tick: "Tick",
    last: "Lasts until",
    workers: "Worker numbers",
    perSecond: "IDs a second per worker",
    ordered: "Rises with time",
    javascript: "Fits a JavaScript number",
  },
  create: {
    lead: "Most of a definition is frozen once it exists, so check the preview first.",
    start: "Start from",
    /** @type {Record<string, [title: string, note: string]>} */
    recipes: {
      key: ["Primary key", "64 bits, sorted by time"],
      short: ["Short key", "Small, rising numbers"],
      order: ["Order number", "Dated, hides your volume"],
      invoice: ["Invoice number", "No gaps, restarts yearly"],
      version: ["Version", "In order across nodes"],
      uuid: ["UUID", "Needs no coordination"],
    },
    frozen: "Frozen once created",
    editable: "Settings that can be changed later",
    name: "Name",
    nameRule: "1 to 128 letters, digits and _ - . :",
    /** @type {Phrase} */
    notCovered: (patterns) => `Your token may create only names like: ${patterns}`,
    preview: "Preview",
    notIssued: "Examples only: nothing is issued.",
    asToml: "The same in a config file",
    submit: "Create generator",
    /** @type {Phrase} */
    despite: (name) => `Create “${name}” despite the warnings?`,
    anyway: "Create anyway",
    unanswered: "No answer came, so the generator may or may not exist. Press Create again: that is safe, and will tell.",
    taken: "This name belongs to a generator with another definition, which was left as it is:",
    /** @type {Phrase} */
    done: (name) => `“${name}” is created, and works on every node.`,
    /** @type {Phrase} */
    same: (name) => `“${name}” exists with exactly this definition, and is ready to use.`,
  },
  definition: {
    /** @type {Record<string, [label: string, hint?: string]>} */
    keys: {
      kind: ["Kind"],
      order: ["Order"],
      layout: ["Layout", "A preset, or fields from the high bits down, such as time:41 worker:10 sequence:12."],
      epoch: ["Epoch", "When the time field is 0. If blank, the preset’s."],
      tick: ["Tick", "The unit of the time field. If blank, the preset’s."],
      keyed: ["A counter for each key"],
      sections: ["Sections", "How many parts the keys are shared out in, among nodes."],
      start: ["Start"],
      increment: ["Increment", "It can change only to a multiple of itself."],
      max: ["Highest number", "If blank, 2⁶³ − 1."],
      timezone: ["Time zone", "Of dates and periods. If blank, UTC, for ever."],
      reset: ["Reset"],
      period_start: ["Period start", "04-01 for a fiscal year, or 23:00 for a day’s cut-off."],
      unique: ["IDs are unique"],
      backdate: ["Backdating", "How far back a call may date its number."],
      format: ["Format", "Text around {n}, {n:8}, {date:%Y%m%d}, {key} or {luhn}. If blank, a plain number."],
      scramble: ["Scramble"],
      scramble_key_file: ["Scrambling key file", "A path on every node. If blank, the store keeps the key."],
      "source.type": ["Shared counter"],
      "source.url": ["Its database URL", "A saved password shows as ***. To change the URL, type the password again."],
      "source.key": ["Its counter’s name"],
      "source.table": ["Its table", "If it is not the usual one."],
      version: ["Version"],
      prefix: ["Prefix", "Prints a TypeID, such as user_01h455…"],
      workers: ["Worker numbers", "Those that nodes may take, such as 512-1023."],
      max_workers: ["Worker numbers per node", "The most that a busy node may hold."],
      max_drift: ["Drift", "How far a busy node may run ahead of the clock."],
      lease: ["Lease", "About how long calls pause when the owner dies."],
      max_keys: ["Keys in memory", "The most that a node remembers."],
      outage_budget: ["Outage budget", "How long to go on with the store down."],
      idempotency_ttl: ["Idempotency window", "How long a retry gets the same IDs."],
      redis_keys: ["Redis keys", "The keys that it answers INCR for, one pattern a line."],
    },
    /** @type {Record<string, Record<string, string>>} */
    choices: {
      kind: { snowflake: "Snowflake", sequence: "Sequence", uuid: "UUID", ulid: "ULID" },
      order: { trend: "Trend (roughly rising)", strict: "Strict (always rising)", dense: "Dense (no gaps)" },
      keyed: { false: "No", true: "Yes" },
      reset: { never: "Never", hourly: "Hourly", daily: "Daily", weekly: "Weekly", monthly: "Monthly", yearly: "Yearly" },
      unique: { always: "For ever", period: "Within a period" },
      scramble: { false: "No", true: "The whole number", key: "Differently for each key", tail: "All but the time" },
      "source.type": { "": "None", leaf: "Leaf", tinyid: "tinyid", "ecp-uid": "ecp-uid", cosid: "CosId", redis: "Redis" },
      version: { 7: "7 (by time)", 4: "4 (random)" },
    },
  },
};
