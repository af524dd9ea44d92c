/** @typedef {(value: string) => string} Phrase */

export const en = {
  otherLanguage: "中文",
  switchTheme: "Switch between light and dark",
  skip: "Skip to content",
  loading: "Loading…",
  units: ["d", "h", "m", "s"],
  yes: "Yes",
  no: "No",
  nav: { generators: "Generators", nodes: "Nodes", decode: "Decoder", new: "New generator" },
  /** @type {Record<string, string>} */
  kinds: {
    snowflake: "Snowflake", trend: "Trend", strict: "Strict", dense: "Dense", sequence: "Sequence", uuid: "UUID", ulid: "ULID",
  },
  health: { ok: "Healthy", trouble: "Needs attention", unknown: "Unknown" },
  banner: {
    halted: "The cluster has stopped issuing",
    haltedCure: "The store lost writes. Find out why, then run “fahao recover”.",
    storeDown: "The store is down",
    storeDownCure: "Snowflake and trend generators run on their reserves. Strict and dense ones stop.",
    unreachable: "The node does not answer",
    unreachableCure: "What you see may be out of date. Retrying.",
    forbidden: "The cluster’s status is not open to you",
    clock: "A clock is not trusted",
    clockCure: "IDs stay unique. Check time synchronization on:",
    /** @type {Phrase} */
    refused: (name) => `This node cannot read the generator “${name}”`,
    refusedCure: "The other generators are served as usual.",
  },
  token: {
    title: "This node needs a token",
    help: "Paste a token’s secret. It stays in this tab until you close it.",
    secret: "Secret",
    submit: "Sign in",
    signOut: "Sign out",
    wrong: "That secret belongs to no token.",
  },
  overview: {
    rate: "IDs a second",
    /** @type {(seen: number, all: number) => string} */
    onSome: (seen, all) => `${seen} of ${all} nodes counted`,
    onAll: "all nodes together",
    onAnswering: "counting the nodes that answer",
    quiet: "No IDs are being issued.",
    liveNodes: "Live nodes",
    /** @type {Phrase} */
    silent: (count) => `${count} silent`,
    allReporting: "all reporting",
    othersUnknown: "others unknown",
    reserve: "Time left without the store",
    /** @type {Phrase} */
    shortest: (name) => `shortest: ${name}`,
    clock: "Largest clock offset",
    clockNote: "from the store or peers",
    now: "now",
    name: "Name",
    kind: "Kind",
    lastMinute: "Last minute",
    left: "Without the store",
    capacity: "Capacity",
    filter: "Filter by name",
    none: "No generators to show.",
    /** @type {Phrase} */
    more: (count) => `${count} more: filter to find them.`,
    /** @type {Phrase} */
    until: (year) => `until ${year}`,
    /** @type {Phrase} */
    used: (share) => `${share} used`,
    unused: "Not in use",
    stops: "Stops",
    stopsWithLease: "Stops with its lease",
    unaffected: "Unaffected",
  },
  generator: {
    definition: "Definition",
    layout: "Layout",
    call: "Get an ID",
    decode: "Decode an ID",
    missing: "There is no such generator, or your token does not cover it.",
  },
  nodes: {
    lead: "Every node’s last report to the store.",
    node: "Node",
    thisNode: "answering",
    live: "Live",
    /** @type {Phrase} */
    silentFor: (time) => `Silent for ${time}`,
    alarm: "Clock alarm",
    version: "Version",
    uptime: "Uptime",
    witness: "Clock against store or peers",
    offset: "Clock against time in IDs",
    holds: "Holds",
    /** @type {Phrase} */
    workers: (numbers) => `worker ${numbers}`,
    owner: "owner",
    generator: "Generator",
    idle: "No generator has been used here yet.",
  },
  decoder: {
    lead: "See when an ID was made, by which worker, and what each bit means.",
    submit: "Decode",
    issue: "Issue one",
    empty: "Choose a generator and paste one of its IDs.",
    time: "Time (UTC)",
    localTime: "Your time",
    unixMs: "Unix milliseconds",
    number: "Number",
    period: "Period",
    raw: "Before formatting and scrambling",
  },
  layout: {
    /** @type {(count: number) => string} */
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
    /** @type {Record<string, [string, string]>} */
    recipes: {
      key: ["Primary key", "64 bits, sorted by time"],
      short: ["Short key", "Small, rising numbers"],
      order: ["Order number", "Dated, hides your volume"],
      invoice: ["Invoice number", "No gaps, restarts yearly"],
      version: ["Version", "In order across nodes"],
      uuid: ["UUID", "Needs no coordination"],
    },
    /** @type {Record<string, string>} */
    keys: {
      name: "Name", kind: "Kind", layout: "Layout: a preset, or fields", epoch: "Epoch", tick: "Tick", workers: "Worker numbers",
      order: "Order", start: "Start", increment: "Increment", reset: "Reset", max: "Highest number", timezone: "Time zone",
      format: "Format", scramble: "Scramble", version: "Version",
    },
    /** @type {Record<string, string>} */
    choices: { never: "Never", daily: "Daily", monthly: "Monthly", yearly: "Yearly", false: "No", true: "All", tail: "All but the time" },
    /** @type {Phrase} */
    example: (value) => `e.g. ${value}`,
    nameRule: "1 to 128 letters, digits and _ - . :",
    preview: "Preview",
    notIssued: "Examples only: nothing is issued.",
    asToml: "The same in a config file",
    submit: "Create generator",
    exists: "A generator with this name exists. Choose another name.",
  },
};
