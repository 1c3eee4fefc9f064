/*
 * Changes to a table's options, however the user spelled them.
 */
#ifndef COLUMNAR_AM_OPTION_CHANGE_H
#define COLUMNAR_AM_OPTION_CHANGE_H

#include "storage/options.h"

#include "nodes/parsenodes.h"
#include "utils/rel.h"

typedef struct OptionColumn
{
	char *name;
	bool descending;
} OptionColumn;

typedef struct OptionChange
{
	OptionId option;
	int value;     /* of an option of the table; OPTION_UNSET resets it */
	List *columns; /* OptionColumns, for OPTION_ORDER_BY and OPTION_BLOOM; none resets it */
} OptionChange;

extern List *option_change_add(List *changes, OptionId option, int value, List *columns);

/* Adds the change that a storage parameter of WITH, SET or RESET asks for. Checks its value. */
extern List *option_change_parse(List *changes, DefElem *parameter, bool reset);

/* The parameters of a SET that makes these changes, none of which resets an option of the table. */
extern char *option_changes_deparse(List *changes);

/* Reads "name", "name ASC" or "name DESC". The name is left as it is written. */
extern OptionColumn *option_column_with_direction(const char *text);

/*
 * The caller owns the table and holds at least ShareUpdateExclusiveLock. With `recurse`, its
 * partitions lose their own values of these options, and so follow it.
 */
extern void option_changes_apply(Relation rel, List *changes, bool recurse);

#endif
