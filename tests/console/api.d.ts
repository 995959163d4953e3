// The API's JSON as the console's type checker sees it. `npm run generate` writes generated/.
import type { MessageJsonType } from "@bufbuild/protobuf";
import type { Scheduler } from "./generated/detent/v1/scheduler_pb";

export type * from "./generated/detent/v1/access_pb";
export type * from "./generated/detent/v1/backfill_pb";
export type * from "./generated/detent/v1/cluster_pb";
export type * from "./generated/detent/v1/explain_pb";
export type * from "./generated/detent/v1/fire_pb";
export type * from "./generated/detent/v1/job_pb";
export type * from "./generated/detent/v1/overview_pb";
export type * from "./generated/detent/v1/scheduler_pb";
export type * from "./generated/detent/v1/trigger_pb";

type Methods = {
  [M in keyof typeof Scheduler.method as Capitalize<M>]: (typeof Scheduler.method)[M];
};

export type Method = keyof Methods;
export type Request<M extends Method> = MessageJsonType<Methods[M]["input"]>;
export type Response<M extends Method> = MessageJsonType<Methods[M]["output"]>;
