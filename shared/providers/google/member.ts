/** After these prefixes Google ignores case, and does not echo the spelling that it was sent. */
const ADDRESS = /^((?:deleted:)?(?:user|serviceAccount|group|domain):)(.+)$/s;
const EXACT =
  /^(?:allUsers$|allAuthenticatedUsers$|(?:deleted:)?principal(?:Set|Hierarchy)?:.|project(?:Owner|Editor|Viewer):.)/;

/** Equal for all spellings of one member, and undefined for what is no Google member. Only for comparing. */
export function foldMember(member: string): string | undefined {
  const [, prefix, address] = ADDRESS.exec(member) ?? [];
  if (address) return `${prefix}${address.toLowerCase()}`;
  return EXACT.test(member) ? member : undefined;
}

/** The member that a caller's address stands for. A group never calls. */
export function memberOfEmail(email: string): string {
  return `${/\.gserviceaccount\.com$/i.test(email) ? 'serviceAccount' : 'user'}:${email}`;
}
