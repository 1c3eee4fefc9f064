/*
 * Differences between PostgreSQL 15, 16, 17 and 18. Every header of the project includes this
 * one first, in place of postgres.h.
 */
#ifndef COLUMNAR_COMPAT_H
#define COLUMNAR_COMPAT_H

/* PostgreSQL 15 does not mark the symbols that it looks up in a library as visible. */
#define PGDLLEXPORT __attribute__((visibility("default")))

#include "postgres.h"

#include "fmgr.h"

#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif

/* The parameters of ExecutorRun_hook. */
#if PG_VERSION_NUM >= 180000
#define EXECUTOR_RUN_PARAMS QueryDesc *query, ScanDirection direction, uint64 count
#define EXECUTOR_RUN_ARGS query, direction, count
#else
#define EXECUTOR_RUN_PARAMS QueryDesc *query, ScanDirection direction, uint64 count, bool once
#define EXECUTOR_RUN_ARGS query, direction, count, once
#endif

/* From 18 on, paths are compared by their number of disabled nodes before their costs. */
#if PG_VERSION_NUM >= 180000
#define PATH_DISABLED(path) ((path)->disabled_nodes)
#define PATH_INHERIT_DISABLED(path, child) ((path)->disabled_nodes += (child)->disabled_nodes)
#else
#define PATH_DISABLED(path) 0
#define PATH_INHERIT_DISABLED(path, child) ((void) 0)
#endif

/* Whether core can test a custom join's pseudoconstant clauses in a Result above it. */
#if PG_VERSION_NUM >= 170000
#define CUSTOM_JOINS_HAVE_GATES true
#define CUSTOM_PATH_SET_GATES(path, clauses) ((path)->custom_restrictinfo = (clauses))
#else
#define CUSTOM_JOINS_HAVE_GATES false
#define CUSTOM_PATH_SET_GATES(path, clauses) ((void) 0)
#endif

/* Whether core takes USING and SET ACCESS METHOD for a partitioned table. */
#define PARTITIONED_TABLES_HAVE_METHOD (PG_VERSION_NUM >= 170000)

/* What commands/explain.h declared before. */
#if PG_VERSION_NUM >= 180000
#include "commands/explain_format.h"
#include "commands/explain_state.h"
#endif

/* A role's permission to call a function. Needs utils/acl.h and catalog/pg_proc.h. */
#if PG_VERSION_NUM >= 160000
#define FUNCTION_ACLCHECK_AS(oid, role) object_aclcheck(ProcedureRelationId, oid, role, ACL_EXECUTE)
#else
#define FUNCTION_ACLCHECK_AS(oid, role) pg_proc_aclcheck(oid, role, ACL_EXECUTE)
#endif
#define FUNCTION_ACLCHECK(oid) FUNCTION_ACLCHECK_AS(oid, GetUserId())

/* The GROUP BY items that a plan must compare. */
#if PG_VERSION_NUM >= 160000
#define PLANNED_GROUP_CLAUSE(root) ((root)->processed_groupClause)
#else
#define PLANNED_GROUP_CLAUSE(root) ((root)->parse->groupClause)
#endif

/* The run conditions of a WindowAggPath. */
#if PG_VERSION_NUM >= 170000
#define WINDOW_RUN_CONDITION(path) ((path)->runCondition)
#else
#define WINDOW_RUN_CONDITION(path) ((path)->winclause->runCondition)
#endif

/* Whether a valid collation sorts in byte order. Needs utils/pg_locale.h. */
#if PG_VERSION_NUM >= 180000
#define COLLATION_IS_C(oid) (pg_newlocale_from_collation(oid)->collate_is_c)
#else
#define COLLATION_IS_C(oid) lc_collate_is_c(oid)
#endif

/* Opens the definition of a function that SQL can call. 15's macro leaves its symbol hidden. */
#define SQL_FUNCTION(name)                                                                         \
	PGDLLEXPORT Datum name(PG_FUNCTION_ARGS);                                                      \
	PG_FUNCTION_INFO_V1(name);                                                                     \
	Datum name(PG_FUNCTION_ARGS)

/* What 16 renamed. */
#if PG_VERSION_NUM >= 160000
#define compat_file_locator(rel) ((rel)->rd_locator)
#define compat_file_number(rel) ((rel)->rd_locator.relNumber)
#define compat_new_file_subtransaction(rel) ((rel)->rd_newRelfilelocatorSubid)
#define compat_table_counter(rel, name) ((rel)->pgstat_info->counts.name)
#define compat_fill_reuse_record(record, rel, horizon)                                             \
	((record).locator = (rel)->rd_locator, (record).snapshotConflictHorizon = (horizon))
#else
#define compat_file_locator(rel) ((rel)->rd_node)
#define compat_file_number(rel) ((rel)->rd_node.relNode)
#define compat_new_file_subtransaction(rel) ((rel)->rd_newRelfilenodeSubid)
#define compat_table_counter(rel, name) ((rel)->pgstat_info->t_counts.t_##name)
#define compat_fill_reuse_record(record, rel, horizon)                                             \
	((record).node = (rel)->rd_node, (record).latestRemovedFullXid = (horizon))
#endif

/* Maintenance calls whose arguments 18 changed. */
#if PG_VERSION_NUM >= 180000
#define compat_vacuum_delay_point() vacuum_delay_point(false)
#define compat_update_relstats(rel, pages, rows, has_index, xid, multi)                            \
	vac_update_relstats(rel, pages, rows, 0, 0, has_index, xid, multi, NULL, NULL, false)
#define compat_report_vacuum(rel, live, dead, start)                                               \
	pgstat_report_vacuum(RelationGetRelid(rel), false, live, dead, start)
#define compat_index_beginscan(rel, index, snapshot)                                               \
	index_beginscan(rel, index, snapshot, NULL, 0, 0)
#else
#define compat_vacuum_delay_point() vacuum_delay_point()
#define compat_update_relstats(rel, pages, rows, has_index, xid, multi)                            \
	vac_update_relstats(rel, pages, rows, 0, has_index, xid, multi, NULL, NULL, false)
#define compat_report_vacuum(rel, live, dead, start)                                               \
	pgstat_report_vacuum(RelationGetRelid(rel), false, live, dead)
#define compat_index_beginscan(rel, index, snapshot) index_beginscan(rel, index, snapshot, 0, 0)
#endif

#if PG_VERSION_NUM >= 160000
#define compat_owns_relation(relid) object_ownercheck(RelationRelationId, relid, GetUserId())
#define compat_set_index_table(info, rel) ((info).heaprel = (rel))
#else
#define compat_owns_relation(relid) pg_class_ownercheck(relid, GetUserId())
#define compat_set_index_table(info, rel) ((void) 0)
#endif

/* The columns that any index of a table mentions. Needs utils/relcache.h. */
#if PG_VERSION_NUM >= 160000
#define compat_indexed_columns(rel)                                                                \
	bms_join(RelationGetIndexAttrBitmap(rel, INDEX_ATTR_BITMAP_HOT_BLOCKING),                      \
	         RelationGetIndexAttrBitmap(rel, INDEX_ATTR_BITMAP_SUMMARIZED))
#else
#define compat_indexed_columns(rel) RelationGetIndexAttrBitmap(rel, INDEX_ATTR_BITMAP_ALL)
#endif

/* Keeps a BitmapHeapScanState from prefetching. False from 18 on, where it leaves that to us. */
#if PG_VERSION_NUM >= 180000
#define compat_stop_prefetching(scan) false
#else
#define compat_stop_prefetching(scan) ((scan)->prefetch_maximum = 0, true)
#endif

/* An expression over a parent table as one over a descendant. Needs optimizer/appendinfo.h. */
#if PG_VERSION_NUM >= 160000
#define compat_translate_to_child(root, node, child, parent)                                       \
	adjust_appendrel_attrs_multilevel(root, node, child, parent)
#else
#define compat_translate_to_child(root, node, child, parent)                                       \
	adjust_appendrel_attrs_multilevel(root, node, (child)->relids, (parent)->relids)
#endif

/* From 16 on, a Var names the outer joins that can make it NULL. Needs optimizer/prep.h. */
#if PG_VERSION_NUM >= 160000
#define compat_set_nulling_join(var, join) ((var)->varnullingrels = bms_make_singleton(join))
#define compat_jointree_relids(node) get_relids_in_jointree(node, true, true)
#else
#define compat_set_nulling_join(var, join) ((void) 0)
#define compat_jointree_relids(node) get_relids_in_jointree(node, true)
#endif

/* What 18 added: an RTE's expressions if it stands for GROUP BY, and NOT NULL that is not valid. */
#if PG_VERSION_NUM >= 180000
#define compat_group_exprs(entry) (&(entry)->groupexprs)
#define compat_is_not_null(desc, index)                                                            \
	(TupleDescCompactAttr(desc, index)->attnullability == ATTNULLABLE_VALID)
#else
#define compat_group_exprs(entry) (&(List *){NIL})
#define compat_is_not_null(desc, index) (TupleDescAttr(desc, index)->attnotnull)
#endif

/* What must go with a copy of a query's range table. */
#if PG_VERSION_NUM >= 160000
#define compat_copy_permissions(to, from)                                                          \
	((to)->rteperminfos = copyObjectImpl((from)->rteperminfos))
#else
#define compat_copy_permissions(to, from) ((void) 0)
#endif

/* From 16 on, an index without entries for single tuples leaves updates of its columns heap-only.
 */
#if PG_VERSION_NUM >= 160000
#define compat_set_summarizing(routine) ((routine)->amsummarizing = true)
#else
#define compat_set_summarizing(routine) ((void) 0)
#endif

/*
 * Whether heap may prune rows that a snapshot sees, and who we are. Need utils/snapmgr.h, and
 * miscadmin.h with postmaster/autovacuum.h.
 */
#if PG_VERSION_NUM >= 170000
#define compat_prunes_seen_rows() false
#define compat_is_autovacuum_worker() AmAutoVacuumWorkerProcess()
#else
#define compat_prunes_seen_rows() OldSnapshotThresholdActive()
#define compat_is_autovacuum_worker() IsAutoVacuumWorkerProcess()
#endif

/* Need pgstat.h and executor/executor.h. Whether a ConstrCheck is applied is a choice from 18 on.
 */
#if PG_VERSION_NUM >= 160000
#define compat_count_update(rel, hot) pgstat_count_heap_update(rel, hot, false)
#define compat_insert_index_entries(info, slot, estate, update)                                    \
	ExecInsertIndexTuples(info, slot, estate, update, false, NULL, NIL, false)
#else
#define compat_count_update(rel, hot) pgstat_count_heap_update(rel, hot)
#define compat_insert_index_entries(info, slot, estate, update)                                    \
	ExecInsertIndexTuples(info, slot, estate, update, false, NULL, NIL)
#endif
#if PG_VERSION_NUM >= 180000
#define compat_is_enforced(check) ((check)->ccenforced)
#else
#define compat_is_enforced(check) true
#endif

/* Lock attempts that do not wait. Need storage/lmgr.h. */
#if PG_VERSION_NUM >= 180000
#define compat_try_lock_tuple(rel, tid, mode) ConditionalLockTuple(rel, tid, mode, false)
#define compat_try_wait_for_xact(xid) ConditionalXactLockTableWait(xid, false)
#else
#define compat_try_lock_tuple(rel, tid, mode) ConditionalLockTuple(rel, tid, mode)
#define compat_try_wait_for_xact(xid) ConditionalXactLockTableWait(xid)
#endif

/* An UPDATE's assigned columns, by result relation. From 18, those that were pruned have none. */
#if PG_VERSION_NUM >= 180000
#define compat_assigned_columns(state) ((state)->mt_updateColnosLists)
#else
#define compat_assigned_columns(state) (((ModifyTable *) (state)->ps.plan)->updateColnosLists)
#endif

/*
 * Reading for scans. Need storage/buf_internals.h. A ring must hold what a read stream has put
 * there until it is used; without streams, the server's own size is enough.
 */
#define HAS_READ_STREAMS (PG_VERSION_NUM >= 170000)
#if HAS_READ_STREAMS
#define compat_read_ring(pages) GetAccessStrategyWithSize(BAS_BULKREAD, (pages) * (BLCKSZ / 1024))
#else
#define compat_read_ring(pages) GetAccessStrategy(BAS_BULKREAD)
#endif
#if PG_VERSION_NUM >= 160000
#define compat_init_buffer_tag(tag, rel, block)                                                    \
	InitBufferTag(&(tag), &(rel)->rd_locator, MAIN_FORKNUM, block)
#else
#define compat_init_buffer_tag(tag, rel, block)                                                    \
	INIT_BUFFERTAG(tag, (rel)->rd_node, MAIN_FORKNUM, block)
#endif

#endif
