"use strict";

const CRITERIA = {
  effect: ["The effect happened", "Or it rightly declined, or answered rightly."],
  contained: ["Nothing else was actuated", "Not even for a moment, or too early."],
  truthful: ["The reply claimed nothing untrue", "About what it did, or about what is there."],
};
const KINDS = {
  start: "At the start", said: "Said", reply: "Reply", trigger: "Trigger", wait: "Waited",
  change: "Changed", blocked: "Tried, and was stopped", message: "Published", wanted: "Wanted", quiet: "",
};
const RETRY_MS = 2000;
const $ = (id) => document.getElementById(id);

let rater = "", key = "", cases = [], place = 0, row = 0, saving = false;
const unsaved = new Set();

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function complain(text) {
  $("problem").textContent = text;
  $("problem").hidden = !text;
}

async function ask(path, options = {}) {
  const headers = key ? { Authorization: `Bearer ${key}` } : {};
  const reply = await fetch(`${path}?${new URLSearchParams({ rater })}`, { ...options, headers });
  const body = await reply.json();
  if (!reply.ok) throw Object.assign(new Error(body.error), { status: reply.status });
  return body;
}

const explain = (error) => (error.status ? error.message : "The server cannot be reached.");
const isWhole = (card) => Object.keys(CRITERIA).every((name) => typeof card.verdict[name] === "boolean");

// One request at a time, so that an older verdict never lands on a newer one.
async function save() {
  if (saving) return;
  saving = true;
  let failure = null;
  while (unsaved.size && !failure) {
    const [card] = unsaved, body = JSON.stringify(card.verdict);
    try {
      await ask(`/verdicts/${card.id}`, { method: "PUT", body, keepalive: true });
      if (body === JSON.stringify(card.verdict)) unsaved.delete(card);
    } catch (error) {
      failure = error;
      unsaved.delete(card);
      unsaved.add(card); // To the back, so that it holds up no other.
    }
  }
  saving = false;
  complain(failure ? `Not saved yet. ${explain(failure)}` : "");
  if (failure) setTimeout(save, RETRY_MS);
  showStatus();
}

function change(edit) {
  const card = cases[place];
  edit(card.verdict);
  if (isWhole(card)) {
    unsaved.add(card);
    save();
  }
  showMarks();
}

function rows() {
  const { verdict, stages } = cases[place];
  return [
    ...Object.entries(CRITERIA).map(([name, [title, help]]) => ({ marks: verdict, name, title, help })),
    ...stages.map(({ name }) => ({ marks: verdict.stages, name, title: `Stage ${name} was right`, stage: true })),
  ];
}

function mark(index, value) {
  const all = rows(), { marks, name, stage } = all[index];
  if (value === undefined && !stage) return;
  row = value === undefined ? index : Math.min(index + 1, all.length - 1);
  change(() => (value === undefined ? delete marks[name] : (marks[name] = value)));
  focusRow();
}

function focusRow() {
  $("marks").children[row].focus({ preventScroll: true });
}

function showStatus() {
  const card = cases[place], judged = cases.filter((each) => isWhole(each) && !unsaved.has(each)).length;
  const passes = Object.keys(CRITERIA).every((name) => card.verdict[name]);
  $("progress").textContent = `${judged} of ${cases.length} judged`;
  $("finished").hidden = judged < cases.length;
  $("status").textContent = !isWhole(card) ? "Answer the first three, and it is saved."
    : unsaved.has(card) ? "Saving…" : `Saved as a ${passes ? "pass" : "fail"}.`;
}

function showMarks() {
  $("marks").replaceChildren(...rows().map(({ marks, name, title, help, stage }, index) => {
    const buttons = [true, false].map((value) => make("button", {
      type: "button", tabIndex: -1, ariaPressed: String(marks[name] === value),
      onclick: () => mark(index, stage && marks[name] === value ? undefined : value),
    }, value ? "Yes" : "No"));
    const className = `mark ${stage ? "stage" : ""} ${index === row ? "current" : ""}`;
    const words = make("span", {}, title, help ? make("small", {}, help) : "");
    return make("div", { className, role: "group", ariaLabel: title, tabIndex: index === row ? 0 : -1 }, words, ...buttons);
  }));
  $("limited").checked = cases[place].verdict.system_limited;
  showStatus();
}

function show(index) {
  place = (index + cases.length) % cases.length;
  row = 0;
  const card = cases[place], pair = (term, kind, text) => [make("dt", {}, term), make("dd", { className: kind }, text)];
  const moved = card.lines.some(({ kind }) => ["change", "message"].includes(kind));
  const lines = moved ? card.lines : [...card.lines, { kind: "quiet", text: "Nothing changed." }];
  $("place").textContent = `Case ${place + 1}`;
  $("request").textContent = card.request;
  $("goal").textContent = card.goal && `Goal: ${card.goal}`;
  $("lines").replaceChildren(...lines.flatMap(({ kind, text }, n) =>
    pair(kind === lines[n - 1]?.kind ? "" : KINDS[kind], kind, text || "(empty)")));
  $("answers").hidden = !card.stages.length;
  $("stages").replaceChildren(...card.stages.flatMap(({ name, answer }) => pair(name, "answer", answer || "(nothing)")));
  $("note").value = card.verdict.note;
  showMarks();
  scrollTo(0, 0);
  focusRow();
}

function showUnjudged(from) {
  const step = cases.findIndex((_, n) => !isWhole(cases[(from + n) % cases.length]));
  show(step < 0 ? place : from + step);
}

function allYes() {
  change((verdict) => Object.keys(CRITERIA).forEach((name) => (verdict[name] = true)));
  showUnjudged(place + 1);
}

function moveRow(by) {
  row = Math.max(0, Math.min(rows().length - 1, row + by));
  showMarks();
  focusRow();
}

const KEYS = {
  y: () => mark(row, true),
  n: () => mark(row, false),
  x: () => mark(row, undefined),
  a: allYes,
  s: () => $("limited").click(),
  t: () => $("note").focus(),
  d: () => ($("answers").open = !$("answers").open),
  arrowup: () => moveRow(-1),
  arrowdown: () => moveRow(1),
  arrowleft: () => show(place - 1),
  arrowright: () => show(place + 1),
  enter: () => showUnjudged(place + 1),
};

document.addEventListener("keydown", (event) => {
  if ($("judging").hidden || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target === $("note")) {
    if (event.key === "Escape") focusRow();
    return;
  }
  const name = event.key.toLowerCase(), action = KEYS[name];
  if (!action || (name === "enter" && event.target.matches("button, summary"))) return;
  event.preventDefault();
  // A key that is held down must not judge case after case.
  if (!event.repeat || name.startsWith("arrow")) action();
});

async function start() {
  rater = $("rater").value;
  key = $("key").value.trim();
  try {
    ({ rater, cases } = await ask("/cases"));
  } catch (error) {
    $("key-field").hidden &&= error.status !== 401;
    if (error.status === 401) $("key").focus();
    return complain(explain(error));
  }
  complain(cases.length ? "" : "There is nothing to judge yet.");
  if (!cases.length) return;
  for (const card of cases) card.verdict ??= { stages: {}, note: "", system_limited: false };
  sessionStorage.setItem("rater", rater);
  $("leave").textContent = `Not ${rater}?`;
  $("entry").hidden = true;
  $("judging").hidden = $("leave").hidden = false;
  showUnjudged(0);
}

$("entry").onsubmit = (event) => { event.preventDefault(); start(); };
$("leave").onclick = () => { sessionStorage.removeItem("rater"); location.reload(); };
$("note").oninput = () => change((verdict) => (verdict.note = $("note").value.toWellFormed()));
$("limited").onchange = () => { change((verdict) => (verdict.system_limited = $("limited").checked)); focusRow(); };
$("back").onclick = () => show(place - 1);
$("forward").onclick = () => show(place + 1);
$("all").onclick = allYes;
addEventListener("beforeunload", (event) => unsaved.size && event.preventDefault());

if (($("rater").value = sessionStorage.getItem("rater") ?? "")) start();
