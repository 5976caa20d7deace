// Builds the files that the server embeds. With --check, it fails if those are out of date.

import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { build } from "esbuild";

const destination = "../crates/server/workbench";

const { outputFiles, metafile } = await build({
  entryPoints: [
    { in: "src/main.tsx", out: "workbench" },
    { in: "src/styles/all.css", out: "workbench" },
  ],
  banner: { js: "/* The licences of the bundled libraries are in licenses.txt. */" },
  bundle: true,
  format: "esm",
  legalComments: "none",
  metafile: true,
  minify: true,
  outdir: destination,
  target: "es2023",
  write: false,
});

function licence(folder) {
  const { name, version } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
  const file = readdirSync(folder).find((entry) => /^licen[cs]e/i.test(entry));
  if (!file) throw new Error(`${name} has no licence file`);
  return `${name} ${version}\n\n${readFileSync(join(folder, file), "utf8").trim()}\n`;
}

const inputs = Object.keys(metafile.inputs);
const packages = inputs.flatMap(
  (path) => path.match(/.*node_modules\/(@[^/]+\/)?[^/]+/)?.[0] ?? [],
);
const files = [
  ...outputFiles.map((file) => [basename(file.path), file.text]),
  ["index.html", readFileSync("src/index.html", "utf8")],
  [
    "licenses.txt",
    [...new Set(packages)]
      .sort()
      .map(licence)
      .join(`\n${"-".repeat(80)}\n\n`),
  ],
];

for (const [name, content] of files) {
  const path = join(destination, name);
  if (!process.argv.includes("--check")) writeFileSync(path, content);
  else if (readFileSync(path, "utf8") !== content)
    throw new Error(`${name} is out of date: npm run build`);
}
