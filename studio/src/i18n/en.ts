/** Only singulars need listing: every other English text is its own key. */
export const en = {
  "%{count} issues_one": "1 issue",
  "up to %{count} passes_one": "1 pass",
};
