// The JSON that the server sends, as far as the page reads it.

export interface Key {
  app: string;
  user: string;
  id: string;
}

export interface Summary extends Key {
  events: number;
  updated_ms: number;
  hit?: { text: string };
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
}

export interface Usage {
  input_tokens: number;
  output_tokens: number;
  cached_tokens: number;
  cost?: number;
}

export interface Stored<Type> {
  type: Type;
  seq: number;
  time_ms: number;
  branch?: string;
  state?: Record<string, unknown>;
}

export interface Reply extends Stored<"reply"> {
  message: { parts: Part[] };
  finish: string;
  model?: string;
  usage?: Usage;
  duration_ms: number;
  rejected?: string;
  repairs?: { call: string; written: string }[];
  left_out?: { what: string[]; reason: string };
}

export interface Receipt extends Stored<"receipt"> {
  result: {
    call: string;
    name: string;
    content: unknown;
    images?: Picture[];
    files?: SessionFile[];
    is_error?: boolean;
  };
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
}

export type Input = Stored<"input"> & { message: { parts: Part[] }; takes_up?: number };
export type Started = Stored<"started"> & { call: ToolCall; effect: string };
export type Settled = Stored<"settled"> & { call: string; happened: boolean; by: string };

export type Request = Stored<"approval_requested"> & {
  call: ToolCall;
  reason: string;
  waits_for?: "answer" | "job" | "time";
  schema?: { type?: unknown; enum?: unknown[] };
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
  | Request
  | Decided
  | (Stored<"allowed"> & { tool: string; covers: string; by?: string })
  | (Stored<"suspended"> & { call: string })
  | (Stored<"summarised"> & { text?: string; error?: string } & Pick<Reply, "usage">)
  | (Stored<"forked"> & { session: string; undone_turns: number })
  | (Stored<"carried"> & { result: { name: string }; arguments?: string })
  | Stored<"resumed" | "detached" | "claimed" | "handed_over" | "window" | "files" | "state">;

export type Frame =
  | Entry
  | { type: "delta"; branch?: string; delta: { text?: string; reasoning?: string; call?: string } }
  | { type: "retracted" }
  | { type: "error"; status: number; detail: string };

// What the page makes of it.

export interface Call {
  kind: "call";
  call: ToolCall;
  turn: Turn;
  children: Step[];
  started?: Started;
  question?: Request;
  decided?: Decided;
  suspended?: boolean;
  /** Whether the server's summary has it in doubt while it has no receipt. */
  cutOff?: boolean;
  receipt?: Receipt;
  settled?: Settled;
}

export type Step =
  | Call
  | { kind: "model"; reply: Reply }
  | { kind: "note"; label: string; text: string };

export interface Turn {
  input: Input;
  steps: Step[];
  ended?: Ended;
  /** The stretches of time in which a run worked on the turn. */
  runs: { from: number; to: number }[];
  usage: Usage;
}

export interface Controls {
  /** Whether a run that this page started is going on. */
  running: boolean;
  /** The rows that the reader has opened or closed. */
  opened: Map<string, boolean>;
  act(route: string, body: object): void;
}

declare global {
  interface JSON {
    rawJSON?(text: string): unknown;
  }
}
