/*
 * Fault injection. Counting page changes reaches every step of every operation without a named
 * injection point in any of them.
 */
#include "storage/fault.h"

#include <signal.h>

#include "access/xlog.h"
#include "miscadmin.h"
#include "utils/guc.h"

typedef enum Fault
{
	FAULT_CRASH,
	FAULT_CRASH_UNFLUSHED,
	FAULT_CANCEL,
	FAULT_TERMINATE,
	FAULT_DISK_FULL
} Fault;

static const struct config_enum_entry fault_names[] = {
	{"crash", FAULT_CRASH, false},         {"crash_unflushed", FAULT_CRASH_UNFLUSHED, false},
	{"cancel", FAULT_CANCEL, false},       {"terminate", FAULT_TERMINATE, false},
	{"disk_full", FAULT_DISK_FULL, false}, {NULL, 0, false}};

static int fault = FAULT_DISK_FULL;
static int fault_at = 0;
static int steps_left = 0;

static void
arm(int steps, void *extra)
{
	steps_left = steps;
}

void
fault_init(void)
{
	DefineCustomEnumVariable("columnar.debug_fault", "The fault that tests inject.", NULL, &fault,
	                         FAULT_DISK_FULL, fault_names, PGC_SUSET, GUC_NOT_IN_SAMPLE, NULL, NULL,
	                         NULL);
	DefineCustomIntVariable("columnar.debug_fault_step",
	                        "Injects a fault before this many-th page change; 0 injects none.",
	                        NULL, &fault_at, 0, 0, PG_INT32_MAX, PGC_SUSET, GUC_NOT_IN_SAMPLE, NULL,
	                        arm, NULL);
}

void
fault_step(void)
{
	if (likely(steps_left == 0) || --steps_left > 0)
		return;

	switch ((Fault) fault)
	{
		case FAULT_CRASH:
			/* Recovery must find exactly the steps before this one. */
			XLogFlush(XactLastRecEnd);
			kill(MyProcPid, SIGKILL);
			break;
		case FAULT_CRASH_UNFLUSHED:
			/* The WAL buffers are lost, but what was done to the files stays. */
			kill(MyProcPid, SIGKILL);
			break;
		case FAULT_CANCEL:
			kill(MyProcPid, SIGINT);
			break;
		case FAULT_TERMINATE:
			kill(MyProcPid, SIGTERM);
			break;
		case FAULT_DISK_FULL:
			ereport(ERROR, errcode(ERRCODE_DISK_FULL), errmsg("injected fault: disk full"));
	}
}
