// The JSON that the server sends, as far as the page reads it.

export interface Key {
  app: string;
  user: string;
  id: string;
}

export interface Summary extends Key {
  events: number;
  updated_ms: number;
  due_ms?: number;
  needs_person: boolean;
  runs_elsewhere?: boolean;
  hit?: { text: string; seq: number };
  title: string | null;
  status: string | null;
  in_doubt: string[];
}

export interface Overview {
  user: string | null;
  total: number;
  sessions: Summary[];
}

export interface Picture {
  media_type: string;
  base64: string;
}

export interface SessionFile {
  name: string;
  media_type: string;
  sha256: string;
  size: number;
  version?: number;
}

export interface ToolCall {
  id: string;
  name: string;
  arguments: string;
}

export interface Part {
  text?: string;
  reasoning?: string;
  image?: Picture;
  file?: SessionFile;
  call?: ToolCall;
  result?: Result;
}

export interface Message {
  role: string;
  parts: Part[];
}

export interface Result {
  call: string;
  name: string;
  content: unknown;
  images?: Picture[];
  files?: SessionFile[];
  is_error?: boolean;
}

export interface Queued {
  key: string;
  message: Message;
}

export interface ModelRequest {
  instruction?: string;
  tools?: { name: string; description: string; schema: unknown }[];
  messages: Message[];
}

export interface Schema {
  type?: string | string[];
  enum?: unknown[];
  title?: string;
  description?: string;
  default?: unknown;
  properties?: Record<string, Schema>;
  required?: string[];
}

export interface Usage {
  input_tokens: number;
  output_tokens: number;
  cached_tokens: number;
  cost?: number;
  /** Whether it is a sum of which a part has no known cost. */
  lacksCost?: boolean;
}

export interface Stored<Type> {
  type: Type;
  seq: number;
  time_ms: number;
  branch?: string;
  agent?: string;
  state?: Record<string, unknown>;
}

export interface Reply extends Stored<"reply"> {
  message: Message;
  finish: string;
  model?: string;
  usage?: Usage;
  duration_ms: number;
  rejected?: string;
  repairs?: { call: string; written: string }[];
  left_out?: { what: string[]; reason: string };
}

export interface Receipt extends Stored<"receipt" | "carried"> {
  result: Result;
  arguments?: string;
  status: string;
  signature?: string;
  uncertain?: boolean;
  verified?: boolean;
  replay_of?: string;
  retry_of?: string;
}

export interface Ended extends Stored<"ended"> {
  status: string;
  reason?: string;
  detail?: string;
  text?: string;
  result?: unknown;
  due_ms?: number;
  will_retry?: boolean;
}

export type Input = Stored<"input"> & {
  message: Message;
  key?: string;
  workflow?: string;
  takes_up?: number;
  detached?: boolean;
  recalled?: string[];
};
export type Started = Stored<"started"> & { call: ToolCall; effect: string; approved_by?: string };
export type Settled = Stored<"settled"> & { call: string; happened: boolean; by: string };

export type Request = Stored<"approval_requested"> & {
  call: ToolCall;
  reason: string;
  waits_for?: "answer" | "job" | "time";
  repeats?: string;
  schema?: Schema;
  deadline_ms?: number;
};
export type Decided = Stored<"decided"> & {
  call: string;
  approved: boolean;
  reason?: string;
  arguments?: unknown;
  answer?: unknown;
  by?: string;
  expired?: boolean;
};

export type Entry =
  | Input
  | Reply
  | Started
  | Receipt
  | Settled
  | Ended
  | (Stored<"steered"> & { text: string })
  | (Stored<"handoff"> & { to: string; stays: boolean })
  | Request
  | Decided
  | (Stored<"allowed"> & { tool: string; covers: string; by?: string })
  | (Stored<"suspended"> & { call: string })
  | (Stored<"summarised"> & { text?: string; error?: string } & Pick<Reply, "usage">)
  | (Stored<"window"> & { anchor: number; calls_before?: number; summary?: string })
  | (Stored<"forked"> & { session: string; turns: number; undone_turns: number })
  | (Stored<"files"> & { saved?: SessionFile[]; removed?: string[] })
  | Stored<"resumed" | "detached" | "claimed" | "handed_over" | "state">;

export type Delta = { text?: string; reasoning?: string; call?: string };

export type Frame =
  | Entry
  | { type: "delta"; branch?: string; delta: Delta }
  | { type: "retracted"; branch?: string }
  | { type: "progress"; call: string; text: string }
  | { type: "steer_refused"; reason: string }
  | { type: "error"; status: number; detail: string };

// What the page makes of it.

export interface Call {
  kind: "call";
  key: string;
  call: ToolCall;
  turn: Turn;
  /** The script, workflow or Task that made it. */
  caller?: Call;
  children: Step[];
  /** Whether it hands work to a Task, whose steps are its children. */
  delegates?: boolean;
  /** When it first started, and when it last stopped. */
  began?: Entry;
  stopped?: Entry;
  started?: Started;
  question?: Request;
  decided?: Decided;
  /** What the model asked for, if a person edited that. */
  original?: string;
  progress?: string;
  suspended?: boolean;
  /** Whether the server has it in doubt while it has no receipt. */
  cutOff?: boolean;
  receipt?: Receipt;
  settled?: Settled;
}

/** A model's response. Until it has its `reply`, it is a draft that is not in the log. */
export interface Response {
  kind: "model";
  key: string;
  agent?: string;
  text: string;
  reasoning: string;
  /** The arguments of the calls that it is writing. */
  calling?: string;
  reply?: Reply;
  /** Whether its run ended while it was a draft. */
  isCut?: boolean;
}

export interface Note {
  kind: "note";
  key: string;
  label: string;
  text: string;
  /** What opening it shows. */
  more?: unknown;
  /** The id of another session that it names. */
  session?: string;
}

export interface Handoff {
  kind: "handoff";
  key: string;
  from?: string;
  to: string;
  stays: boolean;
}

export type Step = Call | Response | Note | Handoff | { kind: "steer"; key: string; text: string };

export interface Turn {
  /** It counts from 1, as a fork's `at` does. */
  number: number;
  input?: Input;
  /** What the user wrote. */
  text: string;
  steps: Step[];
  ended?: Ended;
  /** What a fork added behind it. */
  after: Step[];
  /** The later turn that took up its waiting calls. */
  continuedIn?: number;
  /** The stretches of time in which a run worked on the turn. */
  runs: { from: number; to: number; isOver?: boolean }[];
  usage: Usage;
  /** It grows with each change, so that the other turns need no drawing. */
  version: number;
}

declare global {
  interface JSON {
    rawJSON?(text: string): unknown;
    isRawJSON?(value: unknown): boolean;
  }
}
