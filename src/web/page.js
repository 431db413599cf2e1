// Asks for the state, and for the frame if that is new. Neither is asked for again until it has come,
// so a slow connection sees fewer frames, and never a queue of them. All it shows goes in as text.
"use strict";

const PERIOD_MS = 200;
const PATIENCE_MS = { "frame.json": 30000, other: 4000 };
/** A frame that is older than this, or slower to come, does not show the present. */
const OLD_S = 2;

const $ = (id) => document.getElementById(id);
const words = (name) => name.replace(/([a-z])([A-Z])/g, "$1 $2").replaceAll("_", " ").toLowerCase();
const ms = (value) => `${value.toFixed(1)} ms`;
const within = (value, most) => Math.max(0, Math.min(value, most));
/** Of two boxes, each as x, y, width and height. */
const overlap = (a, b) =>
  [0, 1].reduce((area, i) => area * Math.max(0, Math.min(a[i] + a[i + 2], b[i] + b[i + 2]) - Math.max(a[i], b[i])), 1);

let paused = false;
/** The frame that is shown, with its decoded picture, and the process that it came from. */
let shown = null;
/** When the frame that is on its way was asked for. */
let askedAt = null;

async function ask(path, method = "GET") {
  const headers = localStorage.token ? { Authorization: `Bearer ${encodeURIComponent(localStorage.token)}` } : {};
  const reply = await fetch(path, { method, headers, signal: AbortSignal.timeout(PATIENCE_MS[path] ?? PATIENCE_MS.other) });
  if (!reply.ok) throw reply;
  return reply.json();
}

function element(tag, text) {
  return Object.assign(document.createElement(tag), { textContent: text });
}

function fill(id, rows) {
  $(id).replaceChildren();
  return rows.map((cells) => {
    const row = $(id).insertRow();
    row.append(...cells.map((cell) => element("td", cell)));
    return row;
  });
}

function showBanner(kind, verdict, pace = "", troubles = []) {
  $("banner").className = kind;
  if ($("verdict").textContent !== verdict) $("verdict").textContent = verdict;
  $("pace").textContent = pace;
  $("troubles").replaceChildren(...troubles.map((why) => element("li", why)));
}

function showState(state) {
  const { verdict, health } = state;
  paused = state.paused;
  const age = health.last_frame_age_s;
  const pace = paused ? "paused"
    : age === null ? "no frame yet"
    : age > OLD_S ? `no frame for ${age.toFixed(0)} s`
    : `${health.frames_per_s.toFixed(0)} fps, ${ms(health.processing_ms)}`;
  const kind = { healthy: "well", starting: "" }[verdict] ?? "unwell";
  showBanner(kind, verdict, pace, Object.values(health.troubles));
  $("controls").hidden = paused === null;
  $("pause").textContent = paused ? "Play" : "Pause";
  showArms(state);
  showLatency(state.latency);
  const minutes = Math.floor(health.uptime_s / 60);
  fill("health", [
    ["Source", health.source],
    ["Back end", health.backend ?? "starting"],
    ["Frames", health.frames],
    ["Up for", `${Math.floor(minutes / 60)} h ${minutes % 60} min`],
  ]);
}

function showArms({ controller, health: { outlook, live, picks } }) {
  $("arms-table").hidden = !controller;
  if (!controller || !outlook) {
    $("outlook").textContent = "No controller is heard.";
    return;
  }
  const why = outlook.reason === "None" ? "" : ` (${words(outlook.reason)})`;
  const kind = outlook.state !== "Offering" ? "" : live ? " LIVE targets" : " rehearsal targets";
  $("outlook").textContent = `${words(outlook.state)}${kind}${why}. ${picks.picked} picked, ${picks.failed} failed.`;
  const rest = controller.hold ? "held" : controller.base_still ? "idle" : "riding";
  fill("arms", controller.arms.map(({ picking, offered, last }, number) => [
    number,
    picking === null ? rest : `picking ${picking || ""}`,
    offered.join(", ") || "–",
    last ? words(last.outcome) : "–",
  ]));
}

function showLatency({ stages_ms, recent_totals_ms: recent, capture_to_serial_ms: whole }) {
  const sorted = [...recent].sort((a, b) => a - b);
  const slowest = sorted.at(-1);
  $("recent").setAttribute("points", recent.map((total, x) => `${x},${100 - (90 * total) / slowest}`).join(" "));
  $("spread").textContent = slowest
    ? `Last ${recent.length}: median ${ms(sorted[(sorted.length - 1) >> 1])}, slowest ${ms(slowest)}`
    : "";
  const times = Object.entries(stages_ms).concat(whole === null ? [] : [["capture to serial", whole]]);
  fill("latency", times.map(([name, time]) => [name, ms(time)]));
}

async function showFrame(pid) {
  const frame = await ask("frame.json");
  const picture = Object.assign(new Image(), { src: `data:image/jpeg;base64,${frame.jpeg}` });
  await picture.decode();
  shown = { ...frame, picture, pid };
  $("view").hidden = false;
  $("caption").textContent = `Frame ${frame.frame}: ${frame.name}`;
  draw();

  const order = ["pick", "wait", "leave"];
  const fruits = [...frame.fruits].sort((a, b) => order.indexOf(a.decision) - order.indexOf(b.decision) || a.track - b.track);
  $("fruit-count").textContent = `${fruits.length} fruit`;
  const rows = fill("fruit", fruits.map((fruit) => [
    fruit.track,
    fruit.diameter_mm === null ? "–" : `${fruit.diameter_mm.toFixed(0)}\u00a0±\u00a0${fruit.diameter_sd_mm.toFixed(0)}`,
    fruit.ripeness === null ? "–" : `${(100 * fruit.ripeness).toFixed(0)}%`,
    fruit.decision === "pick" ? "PICK" : `${fruit.decision}: ${words(fruit.reason)}`,
  ]));
  rows.forEach((row, index) => (row.className = fruits[index].decision));
}

/** In the screen's pixels, so that lines and labels are as large on a phone as at a desk. */
function draw() {
  if (!shown) return;
  const { size: [width, height], picture, fruits, outlines } = shown;
  const scale = Math.min($("view").clientWidth / width, (0.7 * innerHeight) / height);
  const [canvas, room] = [$("picture"), [scale * width, scale * height]];
  [canvas.width, canvas.height] = room.map((side) => side * devicePixelRatio);
  canvas.style.width = `${room[0]}px`;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.drawImage(picture, 0, 0, ...room);
  const palette = getComputedStyle(canvas);
  const colour = (fruit) => palette.getPropertyValue(`--${fruit.decision}`);

  // An outline is points in no order, close enough for dots to join up.
  fruits.forEach((fruit, index) => {
    const points = outlines[index];
    const radius = Math.max(1, (scale * Math.max(...fruit.box.slice(2))) / 60);
    for (const [fill, reach] of [["#000", radius + 1], [colour(fruit), radius]]) {
      pen.fillStyle = fill;
      for (let at = 0; at < points.length; at += 2) {
        pen.fillRect(scale * points[at] - reach, scale * points[at + 1] - reach, 2 * reach, 2 * reach);
      }
    }
  });

  Object.assign(pen, { font: "800 13px system-ui, sans-serif", textBaseline: "middle" });
  const taken = fruits.map((fruit) => fruit.box.map((pixels) => scale * pixels));
  const covered = (place) => taken.reduce((sum, other) => sum + overlap(place, other), 0);
  fruits.forEach((fruit, index) => {
    const size = room[0] > 600 && fruit.diameter_mm !== null ? `: ${fruit.diameter_mm.toFixed(0)} mm` : "";
    const [x, y, across, down] = taken[index];
    const [label, tall] = [fruit.track + size, 15];
    const wide = pen.measureText(label).width + 4;
    // On the side of its fruit where it hides least.
    const places = [[0, -1], [0, 1], [1, 0], [-1, 0]].map(([right, below]) => [
      within(x + (across - wide + right * (across + wide + 4)) / 2, room[0] - wide),
      within(y + (down - tall + below * (down + tall + 4)) / 2, room[1] - tall),
      wide,
      tall,
    ]);
    const [left, top] = places.reduce((best, place) => (covered(place) < covered(best) ? place : best));
    taken.push([left, top, wide, tall]);
    pen.fillStyle = colour(fruit);
    pen.fillRect(left, top, wide, tall);
    pen.strokeRect(left, top, wide, tall);
    pen.fillStyle = "#000";
    pen.fillText(label, left + 2, top + tall / 2 + 1);
  });
}

async function refresh() {
  try {
    const state = await ask("state.json");
    [$("login").hidden, $("main").hidden] = [true, false];
    showState(state);
    const { serial, health } = state;
    if (askedAt === null && serial && (serial !== shown?.serial || health.pid !== shown.pid)) {
      askedAt = performance.now();
      showFrame(health.pid).catch(console.warn).finally(() => (askedAt = null));
    }
    const isSlow = askedAt !== null && performance.now() - askedAt > 1000 * OLD_S;
    const isOld = isSlow || health.pid !== shown?.pid || (paused === null && health.last_frame_age_s > OLD_S);
    for (const part of ["view", "fruit"]) $(part).classList.toggle("stale", isOld);
    $("main").classList.remove("stale");
  } catch (failure) {
    if (failure.status === 401) {
      [$("login").hidden, $("main").hidden] = [false, true];
      showBanner("", localStorage.token ? "Wrong token" : "Token needed");
    } else {
      $("main").classList.add("stale");
      showBanner("unwell", "No answer", "", ["The run has ended, or the robot is out of reach."]);
    }
  }
}

async function watch() {
  // A page that nobody is looking at costs the robot nothing.
  if (!document.hidden) await refresh();
  setTimeout(watch, PERIOD_MS);
}

// A failure shows at the next refresh.
const press = (button) => ask(button, "POST").then(showState, () => {});
$("pause").onclick = () => press(paused ? "play" : "pause");
$("step").onclick = () => press("step");
$("login").onsubmit = (event) => {
  event.preventDefault();
  localStorage.token = $("token").value.trim();
};
onresize = draw;

const given = new URLSearchParams(location.search).get("token");
if (given) {
  localStorage.token = given;
  history.replaceState(null, "", location.pathname);
}
watch();
