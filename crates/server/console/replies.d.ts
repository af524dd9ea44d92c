// The parts of the HTTP API's replies that the console reads. `/openapi.json` has them whole.

import type { Reason } from "./reasons.js";

export type Definition = Record<string, unknown>;

export interface Warned {
  warnings?: string[];
  warning_reasons?: Reason[];
}

export interface WarnedOnce {
  warning?: string;
  warning_reason?: Reason;
}

export interface Described {
  name: string;
  definition: Definition;
  revision: string;
}

export interface Change {
  key: string;
  from: unknown;
  to: unknown;
}

export interface Revised extends Described, Warned {
  created: boolean;
  changes: Change[];
  mark?: string;
  ceiling_ms?: number;
}

export type ClusterAction = "monitor" | "preview" | "create" | "identify" | "recover";
export type Action = "issue" | "decode" | "describe" | "counter" | "edit" | "advance" | "delete";

export interface Caller {
  name: string;
  anonymous: boolean;
  patterns: string[];
  may: ClusterAction[];
  generators: { name: string; kind: string; may: Action[] }[];
}

export interface Finding {
  code: string;
  severity: "warning" | "critical";
  params: Record<string, string>;
  detail: string;
}

/** One generator on one node. */
export interface Held {
  name: string;
  kind: string;
  rate?: number;
  seconds_left: number | null;
  workers: number[];
}

export interface NodeFigures {
  node: string;
  address: string | null;
  version: string;
  format: number;
  started_ms: number;
  wall_ms: number;
  age_ms: number;
  clock: { offset_ms: number; witness_offset_ms: number | null; alarm: boolean };
  state: "answered" | "unreachable" | "unasked" | "silent";
  rate: number | null;
  store_error: string | null;
  generator_count: number;
  generators: Held[];
}

export interface Traffic {
  rate: number;
  reserved_rate: number;
  clients: number;
  seconds_left: number | null;
}

/** One generator on all nodes. */
export interface Usage extends Traffic {
  name: string;
  share_used: number | null;
  ends_ms: number | null;
  exhausted: boolean;
  owners: string[];
}

export interface AnsweringNode {
  node: string;
  format: number;
  site: string | null;
  store_error: string | null;
  halted: string | null;
  failover: { term: number; waiting: string | null; missing: string[]; servers: { name: string; address: string; standing: string }[] };
}

export interface Figures extends Traffic {
  node: AnsweringNode;
  health: { verdict: "healthy" | "warning" | "critical"; findings: Finding[]; omitted: number };
  shortest: string | null;
  nodes: NodeFigures[];
  generators: Usage[];
}

export interface Loan {
  generator: string;
  worker: number;
  holder: string;
  left_ms: number;
}

export interface Counter {
  floor: string | null;
  current: string | null;
  exact: boolean;
  last: string;
}

export interface KeyPage {
  keys: { key?: string; key_hex?: string; period?: string; current: string }[];
  next: string | null;
}

export interface Field {
  name: string;
  role: string;
  bits: number;
  shift: number;
  value?: number;
}

export interface Explanation {
  fields: Field[];
  epoch: string;
  tick: string;
  last_time: string;
  workers: number;
  ids_per_second: number;
  ordered: boolean;
  javascript_safe: boolean;
}

export interface Decoded extends WarnedOnce {
  id: string;
  unix_ms?: number;
  time?: string;
  n?: string;
  period?: string;
  holder?: string;
  key?: string;
  fields?: Record<string, number | string>;
}

export interface Match {
  name: string;
  decoded: Decoded;
}

export interface Preview extends Warned {
  definition: Definition;
  explanation: Explanation | null;
  samples: string[];
}

export interface RecoveryPlan {
  site: string;
  missing: string[];
  sites: string[];
  lost_seconds: number;
  margin: number;
  margins: Record<string, number>;
  generators: { name: string; margin: number; known: string; why: string; cost: string }[];
}
