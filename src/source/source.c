/*
 * The table of sources.
 */
#include "source/source.h"

#include "am/am.h"
#include "citus.h"

#include "catalog/pg_inherits.h"
#include "miscadmin.h"

static const Source *const sources[] = {&table_source, &index_source};

const Source *
source_find(Oid relid)
{
	for (Size i = 0; i < lengthof(sources); i++)
	{
		Assert(sources[i] != NULL);
		if (sources[i]->serves(relid))
			return citus_has_table(relid) ? NULL : sources[i];
	}
	return NULL;
}

const Source *
source_of(Relation rel)
{
	return am_is_columnar(rel) ? &table_source : &index_source;
}

bool
source_exists(Oid relid, bool inherit)
{
	ListCell *cell;

	check_stack_depth();
	if (source_find(relid) != NULL)
		return true;
	foreach(cell, inherit ? find_inheritance_children(relid, NoLock) : NIL)
		if (source_exists(lfirst_oid(cell), true))
			return true;
	return false;
}
