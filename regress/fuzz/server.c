/*
 * libFuzzer's entry point, and the few server functions that the codec calls. Every chunk is its
 * own malloc(), so that ASan sees its bounds.
 */
#include "fuzz.h"

#include "vector/simd.h"

#include "lib/ilist.h"
#include "miscadmin.h"
#include "nodes/pg_list.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

/* Chunks and contexts alike are nodes of one tree. A MemoryContext points just past its node. */
typedef struct TreeNode
{
	dlist_node siblings;
	dlist_head children;
	struct TreeNode *parent;
} TreeNode;

MemoryContext CurrentMemoryContext = NULL;
volatile sig_atomic_t InterruptPending = false;

static TreeNode *
node_of(void *pointer)
{
	return (TreeNode *) pointer - 1;
}

void *
MemoryContextAllocHuge(MemoryContext context, Size size)
{
	TreeNode *node = malloc(sizeof(TreeNode) + size);

	node->parent = context != NULL ? node_of(context) : NULL;
	dlist_init(&node->children);
	if (context != NULL)
		dlist_push_head(&node->parent->children, &node->siblings);
	return node + 1;
}

void *
palloc(Size size)
{
	return MemoryContextAllocHuge(CurrentMemoryContext, size);
}

void *
MemoryContextAllocZero(MemoryContext context, Size size)
{
	return memset(MemoryContextAllocHuge(context, size), 0, size);
}

void *
palloc0(Size size)
{
	return memset(palloc(size), 0, size);
}

/* NOLINTBEGIN(misc-no-recursion) */
void
MemoryContextReset(MemoryContext context)
{
	dlist_mutable_iter child;

	dlist_foreach_modify(child, &node_of(context)->children)
		pfree(dlist_container(TreeNode, siblings, child.cur) + 1);
}

void
pfree(void *pointer)
{
	TreeNode *node = node_of(pointer);

	MemoryContextReset(pointer);
	if (node->parent != NULL)
		dlist_delete(&node->siblings);
	free(node);
}
/* NOLINTEND(misc-no-recursion) */

MemoryContext
AllocSetContextCreateInternal(MemoryContext parent, const char *name, Size minContextSize,
                              Size initBlockSize, Size maxBlockSize)
{
	return MemoryContextAllocHuge(parent, 0);
}

void
MemoryContextDelete(MemoryContext context)
{
	pfree(context);
}

void
initStringInfo(StringInfo str)
{
	*str = (StringInfoData){.data = palloc0(1), .maxlen = 1};
}

void
enlargeStringInfo(StringInfo str, int needed)
{
	if (str->len + needed < str->maxlen)
		return;

	char *old = str->data;

	str->maxlen = 2 * str->len + needed + 1;
	str->data = MemoryContextAllocHuge((MemoryContext) (node_of(old)->parent + 1), str->maxlen);
	memcpy(str->data, old, str->len);
	pfree(old);
}

void
resetStringInfo(StringInfo str)
{
	str->len = 0;
}

/* The type of `data` differs between versions of the server, so it is given another name here. */
void append_bytes(StringInfo str, const void *data, int size) __asm__("appendBinaryStringInfo");

void
append_bytes(StringInfo str, const void *data, int size)
{
	enlargeStringInfo(str, size);
	memcpy(str->data + str->len, data, size);
	str->len += size;
}

List *
lappend(List *list, void *datum)
{
	if (list == NIL)
		*(list = palloc(sizeof(List))) = (List){.type = T_List};
	if (list->length == list->max_length)
	{
		list->max_length = 2 * list->length + 1;

		ListCell *cells = palloc(list->max_length * sizeof(ListCell));

		for (int i = 0; i < list->length; i++)
			cells[i] = list->elements[i];
		list->elements = cells;
	}
	list->elements[list->length++].ptr_value = datum;
	return list;
}

static int
compare_cells(const void *a, const void *b, void *compare)
{
	return (*(list_sort_comparator *) compare)(a, b);
}

void
list_sort(List *list, list_sort_comparator cmp)
{
	if (list != NIL)
		qsort_arg(list->elements, list->length, sizeof(ListCell), compare_cells, (void *) &cmp);
}

int
errmsg_internal(const char *fmt, ...)
{
	va_list arguments;

	va_start(arguments, fmt);
	(void) vfprintf(stderr, fmt, arguments);
	va_end(arguments);
	abort();
}

bool
errstart_cold(int elevel, const char *domain)
{
	return true;
}

/* The rest only complete an error, serve an interrupt, or belong to operators on jsonb. */
#define ABORTS(signature)                                                                          \
	signature                                                                                      \
	{                                                                                              \
		abort();                                                                                   \
	}

ABORTS(bool errstart(int elevel, const char *domain));
ABORTS(void errfinish(const char *filename, int lineno, const char *funcname));
ABORTS(int errcode(int sqlerrcode));
ABORTS(int errmsg(const char *fmt, ...));
ABORTS(int errdetail(const char *fmt, ...));
ABORTS(void ProcessInterrupts(void));
ABORTS(void check_stack_depth(void));
ABORTS(text *cstring_to_text(const char *s));
ABORTS(Datum DirectFunctionCall1Coll(PGFunction func, Oid collation, Datum arg1));
ABORTS(Datum DirectFunctionCall2Coll(PGFunction func, Oid collation, Datum arg1, Datum arg2));
ABORTS(Datum jsonb_out(PG_FUNCTION_ARGS));
ABORTS(Datum numeric_eq(PG_FUNCTION_ARGS));
ABORTS(Datum numeric_out(PG_FUNCTION_ARGS));

int LLVMFuzzerTestOneInput(const uint8 *data, size_t size);

int
LLVMFuzzerTestOneInput(const uint8 *data, size_t size)
{
	MemoryContext context = MemoryContextAllocHuge(NULL, 0);
	Bytes input = {(const char *) data, size};

	simd_init();
	simd_use_avx2 &= fuzz_number(&input, 1) % 2 == 0;
	CurrentMemoryContext = context;
	fuzz_one(input);
	MemoryContextDelete(context);
	return 0;
}
