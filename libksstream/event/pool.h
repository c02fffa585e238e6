/*
 * Whatever is created from a ks_events lasts as long as it does, and has no destructor: its parts
 * belong to the events, and ks_events_free() destroys them, the latest first.
 */
#ifndef KS_POOL_H
#define KS_POOL_H

#include <ksstream/event.h>

/* Makes ks_events_free() call destroy for object. Returns object. */
void *ks_events_own(struct ks_events *events, void *object, GDestroyNotify destroy);

/* As g_new0(). */
#define KS_NEW(events, type, count) ((type *)ks_events_own(events, g_new0(type, count), g_free))

/* Yields object, which is a GLib container, or memory for g_free(). */
#define KS_OWN(events, object) \
	((typeof(object))ks_events_own(events, object, \
				       (GDestroyNotify) _Generic((object), \
					       GArray *: g_array_unref, \
					       GByteArray *: g_byte_array_unref, \
					       GHashTable *: g_hash_table_unref, \
					       GPtrArray *: g_ptr_array_unref, \
					       GRegex *: g_regex_unref, \
					       GString *: ks_free_string, \
					       GStringChunk *: g_string_chunk_free, \
					       GTree *: g_tree_unref, \
					       default: g_free)))

/* For an array that may still grow. array is a member of an object that events own already. */
#define KS_OWN_ARRAY(events, array) ks_events_own(events, &(array), ks_free_indirect)

void ks_free_string(void *string);
void ks_free_indirect(void *pointer_address);

#endif
