/*
 * The headers of a PostgreSQL 18 that was built on glibc before 2.26, as conda-forge's is, include
 * xlocale.h. Later versions of glibc declare its contents in locale.h.
 */
#include <locale.h>
