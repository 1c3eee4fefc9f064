/*
 * The access method's entry point.
 */
#include "am/am.h"

#include "am/scan.h"
#include "am/slot.h"
#include "index/catalog.h"
#include "index/proof.h"
#include "maintain/compact.h"
#include "maintain/worker.h"
#include "mvcc/xid.h"
#include "storage/fault.h"
#include "storage/load.h"
#include "storage/meta.h"
#include "storage/options.h"

#include "access/htup_details.h"
#include "catalog/pg_am.h"
#include "utils/syscache.h"

static TableAmRoutine routine = {.type = T_TableAmRoutine};

static const TupleTableSlotOps *
slot_callbacks(Relation rel)
{
	return &RowSlotOps;
}

void
am_init(void)
{
	routine.slot_callbacks = slot_callbacks;
	scan_register(&routine);
	scan_bitmap_register(&routine);
	scan_sample_register(&routine);
	analyze_register(&routine);
	lookup_register(&routine);
	modify_register(&routine);
	index_build_register(&routine);
	relation_register(&routine);

	fault_init();
	meta_init();
	options_init();
	load_init();
	xid_init();
	compact_init();
	worker_init();
	colindex_catalog_init();
	proof_init();
}

SQL_FUNCTION(columnar_handler)
{
	PG_RETURN_POINTER(&routine);
}

bool
am_is_columnar(Relation rel)
{
	return rel->rd_tableam == &routine;
}

bool
am_method_is_ours(Oid method)
{
	if (!OidIsValid(method) || method == HEAP_TABLE_AM_OID)
		return false;

	HeapTuple tuple = SearchSysCache1(AMOID, ObjectIdGetDatum(method));

	if (!HeapTupleIsValid(tuple))
		return false;

	Oid handler = ((Form_pg_am) GETSTRUCT(tuple))->amhandler;

	ReleaseSysCache(tuple);
	return DatumGetPointer(OidFunctionCall0(handler)) == (Pointer) &routine;
}

bool
am_oid_is_columnar(Oid relid)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));

	if (!HeapTupleIsValid(tuple))
		return false;

	const FormData_pg_class *class = (Form_pg_class) GETSTRUCT(tuple);
	Oid method = RELKIND_HAS_TABLE_AM(class->relkind) ? class->relam : InvalidOid;

	ReleaseSysCache(tuple);
	return am_method_is_ours(method);
}
