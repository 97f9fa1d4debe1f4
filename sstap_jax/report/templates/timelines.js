// Draws one page of videos from timelines.py's data. Users' text is only ever set as text.
"use strict";

const PAGE_SIZE = 20;
const MOST_LANES = 4;
const MOST_NAMED_CLASSES = 40;
const TICK_SECONDS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600];

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const player = document.querySelector("#player video");
const state = { listed: [], page: 0, stopAt: Infinity };

function element(tag, className, text = "") {
  return Object.assign(document.createElement(tag), { className, textContent: text });
}

function clock(seconds, decimals = 0) {
  const rounded = Number(seconds.toFixed(decimals));
  const rest = (rounded % 60).toFixed(decimals).padStart(decimals ? 3 + decimals : 2, "0");
  const [hours, minutes] = [Math.floor(rounded / 3600), Math.floor(rounded / 60) % 60];
  return hours ? `${hours}:${String(minutes).padStart(2, "0")}:${rest}` : `${minutes}:${rest}`;
}

function readFilter() {
  const wanted = byId("class").value;
  return { threshold: Number(byId("threshold").value), only: wanted ? Number(wanted) : null };
}

// The indices of the segments in sight. Found segments are stored best first.
function visible(segments, only, threshold = -Infinity) {
  const indices = [];
  for (let i = 0; i < segments.scores.length && segments.scores[i] >= threshold; i++) {
    if (only === null || segments.classes[i] === only) indices.push(i);
  }
  return indices;
}

function count(video, { threshold, only }) {
  const shown = visible(video.found, only, threshold);
  if (!video.truth) return { found: shown.length, right: 0, wrong: 0, instances: 0 };
  const having = (verdict) => shown.filter((i) => video.found.right[i] === verdict).length;
  const instances = visible(video.truth, only).length;
  return { found: shown.length, right: having(1), wrong: having(0), instances };
}

const mistakes = (n) => n.wrong + n.instances - n.right;
const f1 = (n) => (mistakes(n) ? (2 * n.right) / (2 * n.right + mistakes(n)) : 1);
const number = (value) => value.toLocaleString("en");
const percent = (part, whole) => (whole ? `${((100 * part) / whole).toFixed(1)}%` : "none");

function describe(n) {
  if (!data.scored) return `${number(n.found)} found`;
  const missed = Math.max(n.instances - n.right, 0);
  return `${number(n.right)} right, ${number(n.wrong)} wrong, ${number(missed)} missed`;
}

const names = new Intl.Collator("en", { numeric: true });
const ORDERS = {
  worst: (a, b) => f1(a.n) - f1(b.n) || mistakes(b.n) - mistakes(a.n),
  best: (a, b) => f1(b.n) - f1(a.n) || b.n.right - a.n.right,
  most: (a, b) => b.n.found - a.n.found,
  name: (a, b) => names.compare(a.video.name, b.video.name),
};

function list() {
  const [filter, text] = [readFilter(), byId("search").value.trim().toLowerCase()];
  state.listed = data.videos
    .filter((video) => video.name.toLowerCase().includes(text))
    .map((video) => ({ video, n: count(video, filter) }))
    .filter(({ n }) => filter.only === null || n.found || n.instances)
    .sort(ORDERS[byId("order").value])
    .map(({ video }) => video);
  state.page = 0;
  draw();
}

function draw() {
  const filter = readFilter();
  const total = { found: 0, right: 0, wrong: 0, instances: 0 };
  for (const video of state.listed) {
    for (const [key, value] of Object.entries(count(video, filter))) total[key] += value;
  }
  const rates = `. Precision ${percent(total.right, total.right + total.wrong)}, ` +
    `recall ${percent(total.right, total.instances)}`;
  byId("totals").textContent = describe(total) + (data.scored ? rates : "");
  byId("threshold-value").textContent = (filter.threshold / data.scale).toFixed(4);

  const first = state.page * PAGE_SIZE;
  const videos = state.listed.slice(first, first + PAGE_SIZE);
  const zoom = 2 ** Number(byId("zoom").value);
  const middles = new Map();
  for (const old of document.querySelectorAll(".tracks")) {
    middles.set(old.video, (old.scrollLeft + old.clientWidth / 2) / old.scrollWidth);
  }
  byId("videos").style.setProperty("--zoom", zoom);
  byId("videos").replaceChildren(...videos.map((video) => drawVideo(video, filter, zoom)));
  for (const tracks of document.querySelectorAll(".tracks")) {
    const middle = middles.get(tracks.video) ?? 0;
    tracks.scrollLeft = middle * tracks.scrollWidth - tracks.clientWidth / 2;
  }
  byId("position").textContent = videos.length
    ? `Videos ${number(first + 1)} to ${number(first + videos.length)} of ${number(state.listed.length)}`
    : "No video matches";
  byId("previous").disabled = !first;
  byId("next").disabled = first + PAGE_SIZE >= state.listed.length;
}

function drawVideo(video, filter, zoom) {
  const heading = element("h3", "", video.name);
  const facts = [clock(video.duration), describe(count(video, filter))];
  heading.append(element("span", "", [...facts, ...(video.link ? ["playable"] : [])].join(" · ")));
  const [sides, tracks] = [element("div", "sides"), element("div", "tracks")];
  tracks.video = video;
  for (const [kind, title] of [["truth", "Truth"], ["found", "Found"]]) {
    if (!video[kind]) continue;
    const [side, track] = [element("div", "", title), element("div", `track ${kind}`)];
    const lanes = drawSegments(track, video, kind, filter, zoom);
    for (const part of [side, track]) part.style.setProperty("--lanes", lanes);
    sides.append(side);
    tracks.append(track);
  }
  const ruler = element("div", "ruler");
  const step = TICK_SECONDS.find((seconds) => seconds * 12 * zoom >= video.duration) ?? 86400;
  for (let time = 0; time < video.duration * (1 - 0.03 / zoom); time += step) {
    ruler.append(place(element("span", "", clock(time)), video, time));
  }
  tracks.append(ruler);
  const row = element("article", "video");
  row.append(heading, sides, tracks);
  return row;
}

function place(part, video, start, end) {
  part.style.left = `${(100 * start) / video.duration}%`;
  if (end !== undefined) part.style.width = `${(100 * (end - start)) / video.duration}%`;
  return part;
}

// Returns the number of lanes. Better segments get the upper ones, and are drawn on top.
function drawSegments(track, video, kind, { threshold, only }, zoom) {
  const [segments, isTruth, lanes] = [video[kind], kind === "truth", []];
  const buttons = visible(segments, only, isTruth ? -Infinity : threshold).map((i) => {
    const [start, end] = [segments.starts[i] / 100, segments.ends[i] / 100];
    const [label, colour] = data.classes[segments.classes[i]] ?? ["", ""];
    // Neighbours that barely overlap share a lane.
    const margin = (end - start) / 5;
    const isFree = (lane) => lane.every(([from, to]) => to <= start + margin || end - margin <= from);
    let lane = lanes.findIndex(isFree);
    if (lane < 0) lane = lanes.length < MOST_LANES ? lanes.push([]) - 1 : MOST_LANES - 1;
    lanes[lane].push([start + margin, end - margin]);

    const verdict = isTruth
      ? (segments.scores[i] < threshold ? "missed" : "")
      : (segments.right?.[i] === 0 ? "wrong" : "");
    const hasRoom = (zoom * (end - start)) / video.duration > 0.03;
    const button = place(element("button", `segment ${verdict}`, hasRoom ? label : ""), video, start, end);
    const score = isTruth ? "truth" : `score ${(segments.scores[i] / data.scale).toFixed(4)}`;
    button.title = [label, `${clock(start, 1)} to ${clock(end, 1)}`, score, verdict].filter(Boolean).join(", ");
    button.style.setProperty("--lane", lane);
    button.style.setProperty("--colour", colour);
    button.onclick = () => play(video, start, end, button.title);
    return button;
  });
  track.classList.toggle("partly", Boolean(video.spans));
  for (const [start, end] of video.spans ?? []) track.append(place(element("i", ""), video, start, end));
  for (const button of buttons.reverse()) track.append(button);
  return Math.max(lanes.length, 1);
}

function play(video, start, end, description) {
  byId("player").hidden = false;
  byId("playing").textContent = `${video.name}: ${description}`;
  byId("trouble").textContent = video.link ? "" : "To play it, choose its video under the timelines.";
  player.hidden = !video.link;
  player.pause();
  if (!video.link) return;
  player.onloadedmetadata = () => {
    player.currentTime = start;
    state.stopAt = end;
    player.play().catch(() => {}); // a newer click cancels it, and a bad file fires `error`
  };
  const isLoaded = player.getAttribute("src") === video.link && player.readyState && !player.error;
  if (isLoaded) player.onloadedmetadata();
  else player.src = video.link;
}

player.ontimeupdate = () => {
  if (player.currentTime < state.stopAt || player.seeking) return;
  state.stopAt = Infinity; // so that the user can play on
  player.pause();
};
player.onerror = () => {
  player.hidden = true;
  byId("trouble").textContent = "The video has moved, or this browser cannot play its format.";
};
byId("close").onclick = () => {
  player.pause();
  byId("player").hidden = true;
};
byId("files").onchange = ({ target }) => {
  const plain = (name) => name.normalize().toLowerCase().replace(/\.[a-z]\w{1,3}$/, "").replace(/^v_/, "");
  const chosen = new Map([...target.files].map((file) => [plain(file.name), file]));
  for (const video of data.videos) {
    const file = chosen.get(plain(video.name));
    if (file) video.link = URL.createObjectURL(file);
  }
  draw();
};
for (const [id, turn] of [["previous", -1], ["next", 1]]) {
  byId(id).onclick = () => {
    state.page += turn;
    draw();
    byId("timelines").scrollIntoView();
  };
}
// While the threshold is dragged the videos keep their places; they are sorted when it is let go.
byId("threshold").oninput = byId("zoom").oninput = draw;
byId("threshold").onchange = byId("order").onchange = byId("class").onchange = list;
byId("search").oninput = list;

data.classes.forEach(([label, colour], index) => {
  byId("class").append(new Option(label, index));
  if (data.classes.length > MOST_NAMED_CLASSES) return;
  byId("legend").appendChild(element("span", "", label)).style.background = colour;
});
list();
