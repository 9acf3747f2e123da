import { expect, test } from "vitest";
import { looksSecret, SecretNames } from "../../../host/trace/secrets/names.js";
import { maskCommand, maskSource, SECRET_SIGNS, secretsIn } from "../../../host/trace/secrets/texts.js";

test("names are judged by their words", () => {
  const secret =
    `password PGPASSWORD db_passwd accessToken X-Api-Key apikey AWS_SECRET_ACCESS_KEY Authorization Set-Cookie
    requirepass Djavax.net.ssl.keyStorePassword m_pass privateKey credentials csrftoken`.split(/\s+/);
  const plain = `author key passes bypass max_tokens token_count password_file no-password secretary tokenizer user
    has_password auth_method keyboard`.split(/\s+/);
  expect(secret.filter((name) => !looksSecret(name))).toEqual([]);
  expect(plain.filter(looksSecret)).toEqual([]);
});

test("globs ignore case, and --reveal takes back only what was judged by its looks", () => {
  const names = new SecretNames({
    redact: ["*_pin", "card->number", "secret"],
    reveal: ["token", "secret"],
    isSent: true,
  });
  const masked = ["USER_PIN", "number", "secret", "password", "token", "pin"].filter(names.isMasked);
  expect(masked).toEqual(["USER_PIN", "number", "secret", "password"]);
  expect(() => new SecretNames({ redact: [""] })).toThrow("--redact needs a name");
});

// What is between « and » is the secret.
test.each([
  "app|--db-password=«hunter2»|--port=80",
  "app|--password|«a b;c»|file",
  "app|--password|--verbose|--password-file|/run/x|--no-password|shop",
  "env|API_TOKEN=«pä=ß»|app|-Dssl.keyStorePassword=«x»",
  "app|pg://ada:«p@ss/w#rd»@db:5432/shop|redis://:«pw»@cache|https://«ghp_0123456789abcdefghij»@host/r",
  "app|http://host:8080/a@b|docker://nginx:latest|ssh://git@host/r|http://[::1]:80/a@b",
  "app|jdbc:pg://db/shop?user=ada&password=«x»&ssl=true|ada:«pw»@tcp(db:3306)/shop",
  'app|host=db password=«x» user=ada|{"user": "ada", "secret": "«a\\"b»"}',
  "sh|-c|app --token «abc» --key-file k --secret='«a b»'",
  "curl|-H|Authorization: «Bearer abc»|-u|ada:«pw»|-p",
  "/usr/bin/mysql|-p«pw»|-P3306|shop",
  "sudo|redis-cli|-p|6379|-a|«pw»",
])("the command %s", (marked) => {
  const given = marked.replace(/[«»]/g, "").split("|");
  const command = maskCommand(given);
  expect(command).toEqual(marked.replace(/«.*?»/g, "<redacted>").split("|"));
  expect(maskCommand(command)).toEqual(command);
  for (const word of given.filter((it) => secretsIn(it, { inUrls: looksSecret, anywhere: looksSecret }).length > 0))
    expect(word.search(SECRET_SIGNS), word).toBeGreaterThanOrEqual(0);
});

test("a password that a limit has cut is still one", () => {
  const rules = { inUrls: looksSecret };
  expect([true, false].map((isCut) => secretsIn("pg://ada:hunt", rules, isCut))).toEqual([[[9, 13]], []]);
});

test("a tracepoint loses the literals that a secret is compared with", () => {
  const source = `f if id == 7 && u->password == "a,b" || 12 < token collect h["Cookie"] != "c", n printf "token %d", 5`;
  expect(maskSource(source, looksSecret)).toBe(
    `f if id == 7 && u->password == <redacted> || <redacted> < token collect h["Cookie"] != <redacted>, n printf "token %d", 5`,
  );
});
