// Who is using the page, and what they may do. A control that they may not use is not shown.

import { request } from "./api.js";

export const session = { signed_in: false, actor: null, rights: [] };

export const may = (right) => session.rights.includes(right);

export async function refreshSession(signal) {
  Object.assign(session, await request("session", { signal }));
}
