// Reads OTLP's JSON, as a file has it and as a collector prints it.

function valueOf(value) {
  if ("intValue" in value) return Number(value.intValue);
  if ("arrayValue" in value) return (value.arrayValue.values ?? []).map(valueOf);
  if ("kvlistValue" in value) return attributesOf(value.kvlistValue.values);
  return value.stringValue ?? value.doubleValue ?? value.boolValue ?? null;
}

function attributesOf(list: { key: string; value: object }[] = []) {
  if (new Set(list.map(({ key }) => key)).size < list.length) throw new Error("an attribute comes twice");
  return Object.fromEntries(list.map(({ key, value }) => [key, valueOf(value)]));
}

export function readOtlp(lines: string) {
  const requests = lines.split("\n").flatMap((line) => (line === "" ? [] : [JSON.parse(line)]));
  const all = (resources: string, scopes: string, items: string) =>
    requests
      .flatMap((request) => request[resources] ?? [])
      .flatMap(({ resource, [scopes]: [scope] }) =>
        scope[items].map((item) => ({
          ...item,
          resource: attributesOf(resource.attributes),
          attributes: attributesOf(item.attributes),
        })),
      );
  const spans = all("resourceSpans", "scopeSpans", "spans");
  const byId = new Map(spans.map((span) => [span.spanId, span]));
  return { spans, byId, logs: all("resourceLogs", "scopeLogs", "logRecords") };
}
