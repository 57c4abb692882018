// An instance's colour and name, which the stage and the lists share.

/** @import { Instance } from "./types.js" */
/** @import { Session } from "./session.js" */
import { ILLEGIBLE, isIgnored, isSuggestion } from "./instances.js";

export const COLORS = {
  suggestion: "#60a5fa",
  doubtful: "#fbbf24",
  ignored: "#a1a1aa",
  dark: "#101318",
  light: "#ffffff",
};

/** @type {(session: Session, instance: Instance) => string} */
export function getInstanceColor(session, instance) {
  const { project } = session;
  if (session.isDoubtful(instance)) return COLORS.doubtful;
  if (isSuggestion(instance) && !project.classes.includes(instance.label ?? "")) return COLORS.suggestion;
  return isIgnored(instance) ? COLORS.ignored : project.getClassColor(instance.label);
}

/** @type {(session: Session, instance: Instance) => string} */
export function formatInstanceName({ task }, { text, label, difficult }) {
  const parts = [
    task.hasText && (text === ILLEGIBLE ? "illegible" : (text ?? "no text")),
    task.hasClass && (label ?? "no class"),
  ];
  return [...parts, difficult && "ignored"].filter(Boolean).join(" · ");
}
