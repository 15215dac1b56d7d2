// The chat page. Whatever the model or the server says reaches the document only as text nodes;
// the Content-Security-Policy makes the browser refuse any other way.

const $ = (id) => document.getElementById(id);
const SETTINGS = ["system", "temperature", "seed"];
const RETRY_MS = 1000;

let turns = []; // { role, content }; an answer also has reasoning, facts, digest and receipt
let running = null; // the AbortController of the answer that is arriving

// ---- What lasts as long as the tab. A browser may refuse storage, or run out of it. ----

const remembered = new Map();

// Whatever cannot be stored lasts until the page is reloaded.
function remember(name, value) {
  remembered.set(name, value);
  // Each receipt repeats the chat before it, so they are the first to go.
  const withoutReceipts = (key, item) => (key === "receipt" ? undefined : item);
  for (const filter of [null, withoutReceipts]) {
    try {
      return sessionStorage.setItem(name, JSON.stringify(value, filter));
    } catch {
      continue;
    }
  }
}

function recall(name) {
  try {
    return remembered.get(name) ?? JSON.parse(sessionStorage.getItem(name));
  } catch {
    return null;
  }
}

// ---- The server ----

class ServerError extends Error {
  constructor(status, body) {
    super(body?.error?.message ?? `the server answered with status ${status}`);
    this.status = status;
  }
}

async function request(path, options = {}) {
  const key = recall("key");
  const headers = { "Content-Type": "application/json" };
  if (key) headers.Authorization = `Bearer ${key}`;
  const response = await fetch(path, { ...options, headers });
  if (!response.ok) throw new ServerError(response.status, await response.json().catch(() => null));
  return response;
}

async function* chunksOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let piece; !(piece = await reader.read()).done; ) {
    const lines = (rest + piece.value).split("\n");
    rest = lines.pop();
    for (const line of lines.filter((text) => text.startsWith("data: "))) {
      if (line === "data: [DONE]") return;
      const chunk = JSON.parse(line.slice("data: ".length));
      if (chunk.error) throw new ServerError(response.status, chunk);
      yield chunk;
    }
  }
  throw new TypeError("the stream ended early");
}

function chatRequest() {
  const number = (id) => ($(id).value === "" ? undefined : $(id).valueAsNumber);
  const system = $("system").value.trim();
  const messages = turns.map(({ role, content }) => ({ role, content }));
  return JSON.stringify({
    model: $("model").value,
    messages: system ? [{ role: "system", content: system }, ...messages] : messages,
    temperature: number("temperature"),
    seed: number("seed"),
    receipt: true,
    stream: true,
    stream_options: { include_usage: true },
  });
}

// ---- Drawing ----

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

// Of Markdown, only `code`, **bold** and fenced blocks. Links and images stay as they were typed.
function inlineNodes(text) {
  return text.split(/(`[^`\n]+`|\*\*[^*\s][^*\n]*\*\*)/).map((piece, i) => {
    if (i % 2 === 0) return piece;
    return piece[0] === "`"
      ? element("code", "", piece.slice(1, -1))
      : element("strong", "", piece.slice(2, -2));
  });
}

function textNodes(text) {
  return text
    .split(/\n{0,2}^ {0,8}```[\w+#-]*$\n?/m)
    .flatMap((piece, i) =>
      i % 2 ? element("pre", "", piece) : inlineNodes(i ? piece.replace(/^\n/, "") : piece),
    );
}

// Keeps the end in view, unless the reader has scrolled up.
function followingEnd(change) {
  const box = $("scroller");
  const atEnd = box.scrollHeight - box.scrollTop - box.clientHeight < 40;
  change();
  if (atEnd) box.scrollTop = box.scrollHeight;
}

function receiptButton(receipt) {
  const button = element("button", "receipt", "Download receipt");
  button.title = "Anyone with the model can check this answer: engine verify FILE";
  button.addEventListener("click", () => {
    const link = element("a", "");
    const file = new Blob([JSON.stringify(receipt), "\n"], { type: "application/json" });
    link.href = URL.createObjectURL(file);
    link.download = `receipt-${receipt.about.id}.json`;
    link.click();
    URL.revokeObjectURL(link.href);
  });
  return button;
}

// Returns a function that brings the answer up to date.
function addAnswer(turn) {
  const thought = element("div", "thought");
  const label = element("summary", "");
  const reasoning = element("details", "", label, thought);
  const text = element("div", "text");
  const facts = element("p", "facts");
  const article = element("article", "assistant", reasoning, text, facts);
  $("chat").append(article);
  const draw = () => {
    article.setAttribute("aria-busy", !turn.facts);
    reasoning.hidden = !turn.reasoning;
    label.textContent = turn.content || turn.facts ? "Reasoning" : "Reasoning…";
    thought.textContent = turn.reasoning.trim();
    text.replaceChildren(...textNodes(turn.content));
    facts.replaceChildren(turn.facts);
    if (turn.facts && turn.receipt) facts.append(receiptButton(turn.receipt));
    if (turn.digest) facts.append(element("span", "digest", `digest ${turn.digest}`));
  };
  draw();
  return draw;
}

function addQuestion(turn) {
  $("chat").append(element("article", "user", turn.content));
}

function drawChat() {
  $("chat").replaceChildren();
  for (const turn of turns) (turn.role === "user" ? addQuestion : addAnswer)(turn);
  $("scroller").scrollTop = $("scroller").scrollHeight;
}

function notify(text, { calm = false } = {}) {
  followingEnd(() => {
    $("notice").textContent = text;
    $("notice").hidden = !text;
    $("notice").classList.toggle("calm", calm);
  });
}

function showError(error) {
  if (error.status === 401) {
    $("key-form").hidden = false;
    $("key").focus();
    if (recall("key")) notify("The server refused that key.");
    else notify("This server needs an API key. It is kept until this tab closes.", { calm: true });
  } else if (error instanceof ServerError) {
    notify(`Error: ${error.message}`);
  } else {
    notify("Error: the connection to the server failed.");
  }
}

function setMessage(text) {
  const box = $("message");
  if (text !== box.value) box.value = text;
  box.style.height = "auto";
  box.style.height = `${box.scrollHeight + box.offsetHeight - box.clientHeight}px`;
}

function setRunning(controller) {
  if (document.activeElement.matches("#send, #stop")) $("message").focus();
  running = controller;
  $("send").hidden = Boolean(running);
  $("stop").hidden = !running;
}

function showSettings(shown) {
  $("settings").hidden = !shown;
  $("toggle-settings").setAttribute("aria-expanded", shown);
}

// ---- Asking ----

// The speed is the server's own where it gives one, and otherwise as the tokens arrived here.
function describe({ model, seed, usage, timings, finish }, seconds) {
  const count = usage.completion_tokens;
  const speed = timings?.predicted_per_second ?? (count - 1) / seconds;
  return [
    model,
    `${count} ${count === 1 ? "token" : "tokens"}`,
    count > 1 && Number.isFinite(speed) && `${speed.toFixed(speed < 100 ? 1 : 0)} tokens/s`,
    `seed ${seed}`,
    finish === "length" && "cut off at the token limit",
  ]
    .filter(Boolean)
    .join(" · ");
}

async function receive(body, answer, signal, changed) {
  const response = await request("v1/chat/completions", { method: "POST", body, signal });
  const outcome = {};
  let firstAt;
  for await (const { choices: [choice], ...rest } of chunksOf(response)) {
    Object.assign(outcome, rest);
    if (!choice) continue;
    answer.content += choice.delta.content ?? "";
    answer.reasoning += choice.delta.reasoning_content ?? "";
    answer.digest = choice.digest ?? "";
    answer.receipt = choice.receipt;
    outcome.finish = choice.finish_reason;
    if (answer.content || answer.reasoning) firstAt ??= performance.now();
    changed();
  }
  answer.facts = describe(outcome, (performance.now() - firstAt) / 1000);
}

function oncePerFrame(action) {
  let frame;
  return () => {
    cancelAnimationFrame(frame);
    frame = requestAnimationFrame(action);
  };
}

async function ask(content) {
  const chat = turns;
  const answer = { role: "assistant", content: "", reasoning: "", facts: "", digest: "" };
  chat.push({ role: "user", content });
  const body = chatRequest();
  addQuestion(chat.at(-1));
  chat.push(answer);
  const draw = addAnswer(answer);
  const controller = new AbortController();
  setRunning(controller);
  $("scroller").scrollTop = $("scroller").scrollHeight;

  let failed = false;
  try {
    await receive(body, answer, controller.signal, oncePerFrame(() => followingEnd(draw)));
  } catch (error) {
    failed = true;
    answer.facts = controller.signal.aborted ? "Stopped" : "Cut off by an error";
    if (!controller.signal.aborted) showError(error);
  }
  setRunning(null);
  if (chat !== turns) return; // a new chat has begun
  followingEnd(draw);
  if (failed && !answer.content && !answer.reasoning) {
    // Nothing came, so the question goes back to be changed or sent again.
    turns.splice(-2);
    drawChat();
    setMessage([content, $("message").value].filter(Boolean).join("\n"));
  }
  remember("turns", turns);
}

function send() {
  const content = $("message").value.trim();
  if (running || !content) return;
  if (!$("settings").checkValidity()) {
    showSettings(true);
    $("settings").reportValidity();
    return;
  }
  notify("");
  setMessage("");
  ask(content);
}

// Tries again for as long as the server is loading or away.
async function listModels() {
  for (let waited = false; ; waited = true) {
    try {
      const { data } = await (await request("v1/models")).json();
      const chatting = data.filter((model) => model.task === "generate");
      // With only encoders, the server's refusal says where to send requests.
      const names = (chatting.length ? chatting : data).map((model) => model.id);
      $("model").replaceChildren(...names.map((name) => new Option(name, name)));
      if (names.includes(recall("model"))) $("model").value = recall("model");
      if (waited) notify("");
      return true;
    } catch (error) {
      if (error.status === 503) notify(`Waiting: ${error.message}…`, { calm: true });
      else showError(error);
      if (error.status < 500) return false;
    }
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}

async function useKey() {
  remember("key", $("key").value.trim());
  $("key").value = "";
  $("key-form").hidden = true;
  notify("");
  if (await listModels()) $("message").focus();
}

function newChat() {
  running?.abort();
  turns = [];
  remember("turns", turns);
  drawChat();
  notify("");
  $("message").focus();
}

// ---- Start ----

function onSubmit(id, action) {
  $(id).addEventListener("submit", (event) => {
    event.preventDefault();
    action();
  });
}

onSubmit("composer", send);
onSubmit("key-form", useKey);
onSubmit("settings", () => $("message").focus());
$("stop").addEventListener("click", () => running?.abort());
$("new-chat").addEventListener("click", newChat);
$("toggle-settings").addEventListener("click", () => showSettings($("settings").hidden));
$("model").addEventListener("change", () => remember("model", $("model").value));
$("message").addEventListener("input", () => setMessage($("message").value));
$("message").addEventListener("keydown", (event) => {
  // While an input method is composing, Enter picks a candidate.
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  send();
});
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape" && !event.isComposing) running?.abort();
});
for (const id of SETTINGS) {
  $(id).value = recall(id) ?? "";
  $(id).addEventListener("input", () => remember(id, $(id).value));
}

turns = recall("turns") ?? [];
drawChat();
listModels();
