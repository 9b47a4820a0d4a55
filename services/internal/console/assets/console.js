// Keeps a page up to date from its stream. The pages and their forms work without it.

const root = document.documentElement;
const byId = (id) => document.getElementById(id);

// Times

// skew is how far the server's clock is ahead of this one.
let skew = root.dataset.now - Date.now();

function span(ms) {
  const s = Math.max(0, Math.round(ms / 1000));
  if (s < 60) return `${s} s`;
  if (s < 3600) return `${Math.floor(s / 60)} min`;
  if (s < 86400) return `${Math.floor(s / 3600)} h ${Math.floor((s % 3600) / 60)} min`;
  return `${Math.floor(s / 86400)} d`;
}

const wordings = {
  ago: (at, now) => (now - at < 5000 ? "just now" : `${span(now - at)} ago`),
  since: (at, now) => span(now - at),
  due: (at, now) => (at - now < 2000 ? "any moment" : `in about ${span(at - now)}`),
  clock: (at) => new Date(at).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" }),
};

function wordTimes(within) {
  const now = Date.now() + skew;
  for (const time of within.querySelectorAll("time[data-as]")) {
    const at = Date.parse(time.dateTime);
    const words = wordings[time.dataset.as](at, now);
    if (time.textContent !== words) time.textContent = words;
    time.title ||= new Date(at).toString();
  }
}

// Updates change the page in place, so that focus, typed text, scroll positions and
// open disclosures all survive. Elements are matched by id, or else by position.

const keyOf = (node) => node.getAttribute?.("id");

function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  const readersOwn = (name) => name === "open" || name === "aria-busy";
  for (const { name } of [...old.attributes]) {
    if (!fresh.hasAttribute(name) && !readersOwn(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value && !readersOwn(name)) old.setAttribute(name, value);
  }
  if (old.matches(".log")) updateLog(old, fresh.textContent);
  else morphChildren(old, fresh);
}

function morphChildren(old, fresh) {
  const wanted = new Set([...fresh.children].map(keyOf));
  const kept = new Map();
  for (const child of [...old.children].filter(keyOf)) {
    if (wanted.has(keyOf(child))) kept.set(keyOf(child), child);
    else child.remove();
  }
  let at = old.firstChild;
  const dropNext = () => {
    const dropped = at;
    at = at.nextSibling;
    dropped.remove();
  };
  for (const node of [...fresh.childNodes]) {
    let match = kept.get(keyOf(node));
    // To move an element would reset it, so what stands before it goes instead.
    while (match && at && !keyOf(at)) dropNext();
    if (!keyOf(node) && at && !keyOf(at) && at.nodeName === node.nodeName) match = at;
    if (match && match === at) at = at.nextSibling;
    else old.insertBefore(match ?? node, at);
    if (match) morph(match, node);
    else if (keyOf(node)) node.classList.add("arrived");
  }
  while (at) dropNext();
}

// A log follows its end until its reader scrolls away from it. A page has only the end
// of a long log, so an update that would move the reader's lines waits for their return.

const scrolledAway = new WeakSet();
const heldBack = new WeakMap();

function updateLog(log, text) {
  heldBack.delete(log);
  if (text.startsWith(log.textContent)) log.firstChild.appendData(text.slice(log.textContent.length));
  else if (scrolledAway.has(log)) heldBack.set(log, text);
  else log.textContent = text;
}

function followLogs() {
  for (const log of document.querySelectorAll(".log")) {
    if (!scrolledAway.has(log)) log.scrollTop = log.scrollHeight;
  }
}

function noteScroll(log) {
  if (log.scrollHeight - log.scrollTop - log.clientHeight > 8) {
    scrolledAway.add(log);
  } else if (scrolledAway.delete(log) && heldBack.has(log)) {
    updateLog(log, heldBack.get(log));
    followLogs();
  }
}

function show(html) {
  const fresh = new DOMParser().parseFromString(html, "text/html").querySelector("main");
  const focused = keyOf(document.activeElement);
  wordTimes(fresh);
  morph(byId("main"), fresh);
  // A request that has moved to another list has a new element.
  if (focused && document.activeElement === document.body) byId(focused)?.focus({ preventScroll: true });
  document.title = `${fresh.dataset.title} · SubmitQueue`;
  followLogs();
}

// The stream

const silenceLimit = 10_000;
const retryAfter = 1500;
let source, timer;

function markStale(why) {
  root.dataset.stream = why ? "stale" : "live";
  byId("pulse").textContent = why ? "Stale" : "Live";
  if (byId("stale").textContent !== why) byId("stale").textContent = why;
  if (why) document.title = "Stale · SubmitQueue";
}

function schedule(action, delay) {
  clearTimeout(timer);
  timer = setTimeout(action, delay);
}

function lose() {
  source.close();
  markStale("This page is stale: the server does not answer. It will catch up by itself.");
  schedule(connect, retryAfter);
}

// A hidden tab lets go of its stream, since a browser allows a server only six.
function connect() {
  source?.close();
  clearTimeout(timer);
  if (document.hidden) {
    document.title = "SubmitQueue";
    byId("pulse").textContent = "Reconnecting";
    return;
  }
  source = new EventSource(location.pathname + location.search);
  source.onerror = lose;
  schedule(lose, silenceLimit);
  const on = (name, handle) => source.addEventListener(name, ({ data }) => {
    schedule(lose, silenceLimit);
    handle(data);
  });
  on("page", (html) => {
    show(html);
    markStale("");
  });
  on("trouble", (cause) => markStale(`This page is stale, and will catch up by itself. It cannot be read: ${cause}`));
  on("reload", () => location.reload());
  on("beat", (beat) => {
    const [now, assets] = beat.split(" ");
    skew = now - Date.now();
    if (assets !== root.dataset.assets) location.reload();
  });
}

// Actions

let toastTimer;

function toast(text, failed) {
  Object.assign(byId("toast"), { textContent: text, className: failed ? "bad" : "" });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => byId("toast").replaceChildren(), failed ? 15_000 : 5000);
}

async function act(form, button) {
  form.ariaBusy = "true";
  try {
    const body = new URLSearchParams(new FormData(form, button));
    const response = await fetch(form.action, { method: "POST", body, headers: { Accept: "application/json" } });
    const outcome = await response.json();
    if (response.ok) form.reset();
    if (response.ok && outcome.location !== location.pathname) location.assign(outcome.location);
    else toast(outcome.notice ?? outcome.message, !response.ok);
  } catch {
    toast("The server did not answer, so that may or may not have been done.", true);
  } finally {
    form.ariaBusy = null;
  }
}

document.addEventListener("submit", (event) => {
  if (!event.target.matches('[action^="/actions/"]')) return;
  event.preventDefault();
  if (!event.target.ariaBusy) act(event.target, event.submitter);
});

document.addEventListener("keydown", (event) => {
  const menu = document.querySelector(".menu[open]");
  if (event.key === "Escape" && menu) {
    menu.open = false;
    menu.querySelector("summary").focus();
  } else if (event.key === "/" && byId("search-branch") && !event.target.matches("input, textarea, select")) {
    event.preventDefault();
    byId("search-branch").focus();
  }
});

document.addEventListener("click", ({ target }) => {
  for (const menu of document.querySelectorAll(".menu[open]")) menu.open = menu.contains(target);
});
document.addEventListener("scroll", ({ target }) => target.matches?.(".log") && noteScroll(target), true);
document.addEventListener("toggle", followLogs, true);

// Where nobody signs in, the browser remembers the name that was last given for My requests.
if (byId("mine") && !document.querySelector(".viewer")) {
  const given = location.pathname === "/mine" && new URLSearchParams(location.search).get("name");
  if (given) localStorage.name = given;
  if (localStorage.name) byId("mine").search = new URLSearchParams({ name: localStorage.name });
}

wordTimes(document);
setInterval(() => document.hidden || wordTimes(document), 1000);
followLogs();
if (root.dataset.stream) {
  document.addEventListener("visibilitychange", connect);
  connect();
}
