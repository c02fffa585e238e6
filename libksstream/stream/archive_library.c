#include <dlfcn.h>

#include "archive_library.h"

int ks_archive_library_load(struct ks_archive_library *library, struct ks_error *err)
{
	void *handle = dlopen("libarchive.so.13", RTLD_LAZY | RTLD_LOCAL);
	bool is_loaded = handle;

#define LOAD_MEMBER(name) \
	library->name = is_loaded ? dlsym(handle, "archive_" #name) : nullptr; \
	is_loaded = library->name;
	KS_ARCHIVE_FUNCTIONS(LOAD_MEMBER)
	return is_loaded ? 0 : ks_fail(err, "cannot load libarchive: %s", dlerror());
}
