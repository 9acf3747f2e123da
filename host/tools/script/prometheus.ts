// `--prometheus`: serves a script's aggregations on loopback, as they are at each scrape.

import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import type { Metric as RegisteredMetric } from "prom-client";
import Registry from "prom-client/lib/registry.js";
import { say } from "../../command/streams.js";
import { usage } from "../../model/error.js";
import { cached } from "../../model/memo.js";
import { describeSystemError } from "../../system/errno.js";
import { type Masking, SecretNames } from "../../trace/secrets/names.js";
import type { Session } from "../../tracer/session.js";
import type { Aggregation } from "./aggregations.js";
import type { Script } from "./compile.js";
import { factsOf, type ParameterNames } from "./metric-keys.js";
import { AggregationMetric, type Metric, PREFIX } from "./metrics.js";
import type { ScriptPlan } from "./tracepoints.js";

const ADDRESS = "127.0.0.1";
const PATH = "/metrics";
/** A web page could otherwise read the metrics, through a name of its own that leads to loopback. */
const OWN_HOST = /^(localhost|127\.0\.0\.1|\[::1\])(:\d+)?$/i;
const DROPS = `${PREFIX}script_drops_total`;
const STATUS = { ok: 200, forbidden: 403, notFound: 404, badMethod: 405, failed: 500, unavailable: 503 };

interface Running {
  readonly session: Session;
  readonly plan: ScriptPlan;
}

function parameterNamesIn({ session, plan }: Running): ParameterNames {
  return ({ probe }, index) =>
    session.catalogue.probes
      .filter(({ tracepoint }) => plan.tracepoints[tracepoint - 1]?.probe === probe)
      .flatMap(({ collection }) => collection.scope.parameters[index]?.name ?? []);
}

export class MetricsServer {
  readonly #server = createServer((request, response) => void this.#answer(request, response));
  readonly #secrets: SecretNames;
  readonly #metrics = new Map<Aggregation, AggregationMetric>();
  readonly #names = new Set([DROPS]);
  #running: Running | undefined;

  private constructor(
    private readonly script: Script,
    { reveal }: Masking,
  ) {
    this.#secrets = new SecretNames({ reveal, isSent: true });
  }

  /** Before anything is traced, so that a port in use costs the program nothing. */
  static async listen(script: Script, port: number, masking: Masking): Promise<MetricsServer> {
    if (script.shared.aggregations.size === 0)
      throw usage("--prometheus serves aggregations, and the script has none", "such as @calls[probefunc] = count()");
    const metrics = new MetricsServer(script, masking);
    await once(metrics.#server.listen(port, ADDRESS), "listening").catch((error: unknown) => {
      throw usage(`cannot serve on port ${port}: ${describeSystemError(error)}`, "--prometheus 0 takes any free port");
    });
    return metrics;
  }

  follow(session: Session, plan: ScriptPlan): void {
    this.#running = { session, plan };
    say(`serving metrics at http://${ADDRESS}:${(this.#server.address() as AddressInfo).port}${PATH}`);
  }

  close(): void {
    this.#server.close();
    this.#server.closeAllConnections();
  }

  async #answer({ method, url = "", headers }: IncomingMessage, response: ServerResponse): Promise<void> {
    const send = (status: number, text: string): void =>
      void response.writeHead(status, { "content-type": Registry.PROMETHEUS_CONTENT_TYPE }).end(text);
    if (!OWN_HOST.test(headers.host ?? "")) return send(STATUS.forbidden, `ask for ${ADDRESS} or localhost\n`);
    if (url.split("?")[0] !== PATH) return send(STATUS.notFound, `the metrics are at ${PATH}\n`);
    if (method !== "GET" && method !== "HEAD") return send(STATUS.badMethod, "use GET\n");
    if (!this.#running) return send(STATUS.unavailable, "the script has not started\n");
    try {
      const registry = new Registry();
      for (const metric of this.#read(this.#running))
        registry.registerMetric({ name: metric.name, get: () => metric } as unknown as RegisteredMetric);
      send(STATUS.ok, await registry.metrics());
    } catch (error) {
      // The run matters more than a scrape.
      send(STATUS.failed, `${String(error)}\n`);
    }
  }

  #read(running: Running): Metric[] {
    const { session, plan } = running;
    const { aggregations, aggregationAllowance, store } = this.script.shared;
    const hasTables = plan.tracepoints.length > 0;
    if (hasTables) session.tables.takeRows();
    const facts = factsOf(this.script.enablings, this.#secrets.isMasked, parameterNamesIn(running));
    const metrics = [...aggregations.values()].flatMap((aggregation) => {
      const own = facts.get(aggregation.name);
      if (!aggregation.signature || !own || own.isValueSecret) return [];
      return cached(
        this.#metrics,
        aggregation,
        () => new AggregationMetric(aggregation, this.#secrets, this.#names),
      ).read(own);
    });
    const inProgram = hasTables ? session.tables.drops : { variables: 0, aggregations: 0 };
    const drops = {
      event: session.catalogue.lost,
      aggregation: aggregationAllowance.drops + inProgram.aggregations,
      variable: store.allowance.drops + inProgram.variables,
    };
    const values = Object.entries(drops).map(([kind, value]) => ({ labels: { kind }, value }));
    return [...metrics, { name: DROPS, help: "What the other metrics fall short by", type: "counter", values }];
  }
}
