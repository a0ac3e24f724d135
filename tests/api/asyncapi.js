// Checks an AsyncAPI document with the project's own parser. A warning fails too.

import { readFileSync } from "node:fs";
import { DiagnosticSeverity, Parser } from "@asyncapi/parser";

const { document, diagnostics } = await new Parser().parse(readFileSync(process.argv[2], "utf8"));
const faults = diagnostics.filter(({ severity }) => severity <= DiagnosticSeverity.Warning);
for (const { path, message } of faults) console.error(`${path.join("/")}: ${message}`);
process.exitCode = document && faults.length === 0 ? 0 : 1;
