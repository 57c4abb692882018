// Requests to the server. Paths are relative, so each carries the token in the page's address.

/** @import { AnnotationState, Changes, Preview, ProjectInfo, StoredAnnotation, Suggestions } from "./types.js" */

const POLL_TIMEOUT_MS = 5000;
const CONFLICT = 409;

/**
 * Rejects with the server's message, unless the request succeeds or is a conflict.
 * @param {string} path
 * @param {RequestInit} [options]
 */
async function sendRequest(path, options) {
  const response = await fetch(`api/${path}`, options);
  if (!response.ok && response.status !== CONFLICT) throw new Error(await response.text());
  return response;
}

/** @type {(method: string, path: string, body: object) => Promise<Response>} */
const sendJson = (method, path, body) =>
  sendRequest(path, { method, headers: { "content-type": "application/json" }, body: JSON.stringify(body) });

/** @type {() => Promise<ProjectInfo>} */
export const fetchProject = async () => (await sendRequest("project")).json();

/** @type {(since: number | null) => Promise<Changes>} */
export async function fetchChanges(since) {
  const path = since === null ? "changes" : `changes?since=${since}`;
  return (await sendRequest(path, { signal: AbortSignal.timeout(POLL_TIMEOUT_MS) })).json();
}

/** @type {(index: number) => Promise<StoredAnnotation>} */
export const fetchAnnotation = async (index) => (await sendRequest(`images/${index}/annotation`)).json();

/** @type {(index: number) => Promise<Suggestions>} */
export const fetchSuggestions = async (index) => (await sendRequest(`images/${index}/suggestions`)).json();

/**
 * On a conflict nothing is saved, and `stored` is the other tab's version.
 * @param {number} index
 * @param {number} revision The revision that `state` is based on.
 * @param {AnnotationState} state
 * @returns {Promise<{isConflict: boolean, stored: StoredAnnotation}>}
 */
export async function saveAnnotation(index, revision, state) {
  const response = await sendJson("PUT", `images/${index}/annotation`, { ...state, revision });
  return { isConflict: response.status === CONFLICT, stored: await response.json() };
}

/** @type {(index: number) => Promise<Preview>} */
export async function fetchPreview(index) {
  const response = await sendRequest(`images/${index}/preview`);
  const [width, height] = (response.headers.get("image-size") ?? "").split("x").map(Number);
  return { bitmap: await createImageBitmap(await response.blob()), width, height };
}

/** @type {(index: number, key: string) => Promise<ImageBitmap>} */
export const fetchTile = async (index, key) =>
  createImageBitmap(await (await sendRequest(`images/${index}/tiles/${key}`)).blob());

/** @type {(maxMinutes: number) => Promise<Response>} */
export const startTraining = (maxMinutes) => sendJson("POST", "training", { maxMinutes });

export const stopTraining = () => sendRequest("training", { method: "DELETE" });

/** @type {(error: unknown) => string} */
export const getErrorMessage = (error) => (error instanceof Error ? error.message : String(error));

/** @type {(milliseconds: number) => Promise<void>} */
export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
