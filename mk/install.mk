PREFIX ?= /usr/local
BINDIR = $(PREFIX)/bin
LIBDIR = $(PREFIX)/lib
INCLUDEDIR = $(PREFIX)/include
MANDIR = $(PREFIX)/share/man
DOCDIR = $(PREFIX)/share/doc/ksstream
COMPLETIONDIR = $(PREFIX)/share/bash-completion/completions

# For the package, and for the tests of the installed manuals and examples.
TEST_DEPS += dpkg-dev git groff-base
# For the batch over ssh. Not in TEST_DEPS, since installing openssh-server starts a listening sshd.
CI_DEPS += openssh-client openssh-server parallel rsync

HEADERS := $(wildcard libksstream/include/ksstream/*.h)
# Installed with their directories, so that relative links remain valid.
DOCUMENTS := $(wildcard *.md format/*.md docs/*.*) $(shell find examples -type f)
list_man_pages = $(wildcard docs/man/*.$1)

# $(call install_files,MODE,FILES,DIRECTORY) and $(call remove_files,FILES,DIRECTORY)
install_files = install -D -m $1 -t '$(DESTDIR)$3' $2
remove_files = for file in $(notdir $1); do rm -f '$(DESTDIR)$2'/"$$file"; done
# $(call install_template,TEMPLATE,FILE) writes nothing under build/,
# where "sudo make install" would leave root-owned files.
install_template = sed -e 's|@VERSION@|$(VERSION)|' -e 's|@LIBDIR@|$(LIBDIR)|' -e 's|@INCLUDEDIR@|$(INCLUDEDIR)|' \
	-e 's|@REQUIRES@|$(LIB_PACKAGES)|' -e 's|@PROGRAMS@|$(TOOLS)|' $1 | \
	install -D -m 644 /dev/stdin '$(DESTDIR)$2'

.PHONY: install uninstall deb
install: all
	@$(call install_files,755,$(PROGRAMS),$(BINDIR))
	@$(call install_files,644,$(LIB) $(SHARED_LIB),$(LIBDIR))
	@ln -sf $(SONAME) '$(DESTDIR)$(LIBDIR)/libksstream.so'
	@$(call install_files,644,$(HEADERS),$(INCLUDEDIR)/ksstream)
	@$(call install_template,packaging/libksstream.pc.in,$(LIBDIR)/pkgconfig/libksstream.pc)
	@$(foreach n,1 5 7,$(if $(call list_man_pages,$n),$(call install_files,644,$(call list_man_pages,$n),$(MANDIR)/man$n) &&)) :
	@$(call install_template,packaging/completion.bash,$(COMPLETIONDIR)/ksstream)
	@for tool in $(TOOLS); do ln -sf ksstream '$(DESTDIR)$(COMPLETIONDIR)'/$$tool || exit; done
	@for file in $(DOCUMENTS); do \
		install -D -m "$$([ -x $$file ] && echo 755 || echo 644)" $$file '$(DESTDIR)$(DOCDIR)'/$$file || exit; \
	done
	@echo 'Installed the programs in $(DESTDIR)$(BINDIR)'

uninstall:
	@$(call remove_files,$(TOOLS),$(BINDIR))
	@$(call remove_files,$(LIB) $(SONAME) libksstream.so,$(LIBDIR))
	@$(call remove_files,$(HEADERS),$(INCLUDEDIR)/ksstream)
	@$(call remove_files,libksstream.pc,$(LIBDIR)/pkgconfig)
	@$(foreach n,1 5 7,$(call remove_files,$(call list_man_pages,$n),$(MANDIR)/man$n);)
	@$(call remove_files,ksstream $(TOOLS),$(COMPLETIONDIR))
	@for file in $(DOCUMENTS); do rm -f '$(DESTDIR)$(DOCDIR)'/$$file; done
	@for directory in '$(DESTDIR)$(INCLUDEDIR)/ksstream' '$(DESTDIR)$(DOCDIR)'; do \
		[ ! -d "$$directory" ] || find "$$directory" -type d -empty -delete; \
	done

DEB_DIR = $(BUILD)
DEB_ROOT = $(abspath $(DEB_DIR))/deb-root

deb: all
	@rm -rf '$(DEB_ROOT)'
	@umask 022 && $(MAKE) -s install DESTDIR='$(DEB_ROOT)' PREFIX=/usr \
		LIBDIR=/usr/lib/$$(dpkg-architecture -q DEB_HOST_MULTIARCH) >/dev/null
	@packaging/build-deb '$(DEB_ROOT)' $(VERSION) '$(DEB_DIR)'
	@rm -rf '$(DEB_ROOT)'
