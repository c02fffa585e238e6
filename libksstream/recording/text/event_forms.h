/* The events whose fields are typed, and the forms in which they are printed. */
#ifndef KS_TEXT_EVENT_FORMS_H
#define KS_TEXT_EVENT_FORMS_H

/* "key=value" fields after a pattern are inferred. Unless is_strict, so is a whole such list. */
struct text_event_forms {
	const char *system;
	const char *names; /* an fnmatch() pattern, with FNM_EXTMATCH */
	bool is_strict; /* waits depend on it, so text in another form is damage */
	const char *patterns[8]; /* see pattern.h; NULL-terminated */
};

/* NULL for an event that keeps its text. */
const struct text_event_forms *ks_text_find_event_forms(const char *name);

#endif
