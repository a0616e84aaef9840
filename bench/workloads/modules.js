// Loads npm's own modules, and keeps some of them busy. The argument is the number of rounds.
const fs = require("fs");
const path = require("path");
const zlib = require("zlib");

const root = path.join(path.dirname(process.execPath), "../lib/node_modules/npm/node_modules");
const semver = require(path.join(root, "semver"));
const { minimatch } = require(path.join(root, "minimatch"));
require(path.join(root, "@npmcli/arborist"));

for (let round = 0; round < Number(process.argv[2]); round++) {
  const files = fs.readdirSync(root, { recursive: true }).filter((file) => minimatch(file, "**/package.json"));
  const packages = files.map((file) => JSON.parse(fs.readFileSync(path.join(root, file), "utf8")));
  const versions = packages.map((one) => one.version).filter(semver.valid);
  for (const range of packages.flatMap((one) => Object.values(one.dependencies ?? {}))) semver.maxSatisfying(versions, range);
  zlib.gzipSync(require("util").inspect(packages, { depth: null, maxArrayLength: null }));
}
