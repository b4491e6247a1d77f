// Asks the API again and again, and shows its answers. The address's fragment says which study and run are open.
import { brief, chart, make, show } from "./elements.js";
import { resultTables, stateOf } from "./results.js";

const byId = (id) => document.getElementById(id);
const route = (...parts) => parts.map(encodeURIComponent).join("/");
const bar = (share) => make("progress", { max: 1, value: share ?? 0 });
const gigabytes = (bytes) => `${(bytes / 1e9).toFixed(1)} GB`;
let server = null;

/** @param {string} path @param {?object} body makes it a POST */
async function call(path, body = null) {
  const token = byId("token").value.trim();
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const change = { method: "POST", headers: { ...headers, "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(`api/v1/${path}`, body ? change : { headers }).catch(() => {
    throw new Error("The server does not answer, so this page may be out of date.");
  });
  if (response.status === 401) {
    byId("token").hidden = false;
    throw new Error("Enter the server's token, ABLATE_SERVE_TOKEN, at the top of this page.");
  }
  if (!response.ok) throw new Error((await response.json()).error);
  return response;
}

const json = async (path, body = null) => (await call(path, body)).json();
const text = async (path) => (await call(path)).text();

/** @param {function(): Promise} work */
const reporting = (work) => () => work().then(refresh, (error) => alert(error.message));

// A plain link could not carry the token.
function reportLink(id, format, label) {
  const path = `${route("studies", id)}/report?format=${format}`;
  if (!server.guards_reading) return make("a", { href: `api/v1/${path}`, target: "_blank" }, label);
  const save = async () => {
    const href = URL.createObjectURL(await (await call(path)).blob());
    make("a", { href, download: `${id}.${format}` }).click();
    URL.revokeObjectURL(href);
  };
  return make("button", { click: reporting(save), "data-study": id }, label);
}

function runCards(id, runs, open) {
  const card = (run) => make("a", { class: "card", href: `#${route(id, run.folder, run.seed)}`, title: run.note, "aria-current": run === open },
    make("div", { class: "line" }, run.fold === undefined ? `seed ${run.seed}` : `fold ${run.fold}`, run.value === null ? stateOf(run.state) : make("b", {}, brief(run.value))),
    bar(run.state === "finished" ? 1 : run.step / (run.steps || 1)));
  const variantRow = ([variant, own]) => make("div", { class: "variant" }, variant, make("div", { class: "seeds" }, own.map(card)));
  return [...Map.groupBy(runs, (run) => run.setting)].map(([setting, own]) =>
    [setting && make("h4", {}, setting), [...Map.groupBy(own, (run) => run.variant)].map(variantRow)]);
}

async function showRun(id, run) {
  if (!run) return show("run");
  const path = route("studies", id, "runs", run.folder, run.seed);
  const config = run.state === "pending" ? "" : text(`${path}/config`);
  const [{ metrics, speed }, log, settings] = await Promise.all([json(`${path}/metrics`), text(`${path}/log`), config]);
  const charts = (table) => Object.keys(table)
    .filter((column) => !["step", "epoch", "time"].includes(column))
    .sort((a, b) => b.endsWith("loss") - a.endsWith("loss"))
    .map((column) => chart(column.replaceAll("_", " "), table.step, table[column]));
  show("run",
    make("h3", {}, `${run.setting ? `${run.setting}: ` : ""}${run.variant}, seed ${run.seed} `, make("span", { class: "quiet" }, run.steps ? `step ${run.step} of ${run.steps}` : run.step ? `step ${run.step}` : "")),
    make("p", { class: "bad" }, run.note),
    make("div", { class: "charts" }, charts(metrics)),
    make("details", {}, make("summary", {}, "Speed and memory"), make("div", { class: "charts" }, charts(speed))),
    make("details", {}, make("summary", {}, "Log"), make("pre", {}, log)),
    make("details", {}, make("summary", {}, "Config"), make("pre", {}, settings)));
}

async function showStudy(id, folder, seed) {
  const path = route("studies", id);
  const study = await json(path);
  const runs = study.results ? (await json(`${path}/runs`)).runs : [];
  const open = runs.find((run) => run.folder === folder && String(run.seed) === seed) ??
    runs.find((run) => run.state === "running") ?? runs[0];
  const canCancel = study.submitted && ["queued", "running"].includes(study.state);
  const counts = Object.entries(study.counts ?? {}).filter(([, count]) => count > 0).map(([state, count]) => `${count} ${state}`);
  if (study.searches_finished) counts.push(`${study.searches_finished} runs of the search`);
  const formats = { html: "Report", tex: "LaTeX", csv: "CSV" };
  show("study",
    make("div", { class: "line" }, make("h1", {}, study.name), stateOf(study.state),
      canCancel && make("button", { click: reporting(() => json(`${path}/cancel`, {})), "data-study": id }, "Cancel")),
    make("p", { class: "bad" }, study.error),
    study.results && [
      make("p", {}, study.findings),
      resultTables(study.results),
      make("ul", { class: "caveats quiet" },
        study.results.warnings.map((warning) => make("li", { class: "bad" }, `Warning: ${warning}`)),
        study.results.notes.map((note) => make("li", {}, note))),
      make("p", { class: "line" }, Object.entries(formats).map(([format, label]) => reportLink(id, format, label))),
      make("h2", {}, `Runs and knockouts: ${counts.join(", ")}`),
      make("div", {}, runCards(id, runs, open)),
    ],
    study.submitted && make("details", {}, make("summary", {}, "Output"), make("pre", {}, await text(`${path}/log`))));
  await showRun(id, open);
}

async function showStudies() {
  server ??= await json("server");
  show("folder", server.folder);
  byId("submission").hidden = !server.allows_changes;
  if (server.allows_changes) byId("token").hidden = false;
  byId("tensorboard").hidden = !server.tensorboard_port;
  byId("tensorboard").href = `http://localhost:${server.tensorboard_port}/`;

  const { studies } = await json("studies");
  const [id, folder, seed] = location.hash.slice(1).split("/").map(decodeURIComponent);
  const open = studies.find((study) => study.id === id) ?? studies.find((study) => study.state === "running") ?? studies[0];
  show("studies", studies.map((study) => make("a", { class: "card", href: `#${route(study.id)}`, "aria-current": study === open },
    make("div", { class: "line" }, study.id, stateOf(study.state)), bar(study.progress))));
  if (open) return showStudy(open.id, folder, seed);
  show("study", make("p", {}, "There is no study in this folder yet. Each appears here when it starts."));
  show("run");
}

async function showMachine() {
  const { processor, cores, load, memory_bytes: memory, platforms, gpus } = await json("devices");
  show("devices", [
    `${processor}, ${cores} cores, ${gigabytes(memory)}`,
    `Load ${load.toFixed(1)}`,
    ...platforms.map(({ name, has_plugin: ready, note }) => `${name.toUpperCase()}: ${note || (ready ? "ready" : "no plugin")}`),
    ...gpus.map((gpu) => `${gpu.name}: ${Math.round(100 * gpu.busy)}% busy, ${gigabytes(gpu.used_bytes)} of ${gigabytes(gpu.memory_bytes)}`),
  ].map((line) => make("p", {}, line)));
}

async function showCloud() {
  const { tpu, bucket } = await json("cloud");
  const lines = [];
  if (tpu?.tpus) {
    lines.push(...tpu.tpus.map(({ name, type, zone, state }) => `${name}: ${type} in ${zone}, ${state}`));
    if (tpu.unreachable.length > 0) lines.push(`No answer from ${tpu.unreachable.join(", ")}`);
    if (lines.length === 0) lines.push(`No TPU in ${tpu.project}`);
  }
  if (bucket?.name) lines.push(`gs://${bucket.name}: ${bucket.exists ? bucket.location : "missing"}`);
  const errors = [tpu?.error, bucket?.error].filter(Boolean);
  show("cloud", (tpu || bucket) && make("h2", {}, "Google Cloud"),
    lines.map((line) => make("p", {}, line)), errors.map((error) => make("p", { class: "bad" }, error)));
}

// One at a time, so that a slow answer about the last study cannot cover this one's.
let turn = Promise.resolve();
function refresh() {
  turn = turn.then(showStudies).then(() => "", (error) => error.message).then((problem) => {
    show("problem", problem);
    byId("problem").hidden = !problem;
  });
  return turn;
}

/** @param {function(): Promise} work @param {number} seconds */
async function repeat(work, seconds) {
  // refresh() reports what fails.
  const worked = !document.hidden && await work().then(() => true, () => false);
  setTimeout(repeat, worked ? 1000 * seconds : 1000, work, seconds);
}

byId("token").value = sessionStorage.getItem("token") ?? "";
byId("token").addEventListener("input", () => sessionStorage.setItem("token", byId("token").value));
byId("submit").addEventListener("click", async () => {
  try {
    location.hash = route((await json("studies", { study: byId("text").value })).id);
    show("refusal");
  } catch (error) {
    show("refusal", error.message);
  }
});
addEventListener("hashchange", refresh);
repeat(refresh, 1);
repeat(showMachine, 5);
repeat(showCloud, 60);
