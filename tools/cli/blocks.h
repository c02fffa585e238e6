/* Drawing with Unicode's block characters, where the locale has them. */
#ifndef CLI_BLOCKS_H
#define CLI_BLOCKS_H

#include <stdbool.h>

bool cli_blocks_available(void);

/*
 * A bar that fills a fraction of the width columns, to be freed with g_free(). It
 * is empty only for 0. Without block characters it is made of "#".
 */
char *cli_bar(double fraction, unsigned int columns);

#endif
