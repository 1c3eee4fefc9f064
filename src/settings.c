/*
 * PostgreSQL 15 keeps all settings in an array, which it sorts again for each new one. Unless the
 * library is preloaded, that is a third of what a parallel worker does to start. The sort returns
 * at once if the array is in order, so a setting is defined under a name that comes last, and then
 * gets its own name and place.
 */
#include "settings.h"

#include "utils/guc_tables.h"
#include "utils/memutils.h"

#if PG_VERSION_NUM < 160000

#define LAST_NAME "~"

/* A placeholder's value is found by its name, and its place is taken without a sort. */
const char *
setting_begin(const char *name)
{
	return GetConfigOption(name, true, false) != NULL ? name : LAST_NAME;
}

/* The array's order: by plain chars, whatever the locale. `ours` is in lower case. */
static bool
comes_before(const char *other, const char *ours)
{
	while (*ours != '\0' && (char) pg_ascii_tolower(*other) == *ours)
	{
		other++;
		ours++;
	}
	return *other == '\0' || (*ours != '\0' && (char) pg_ascii_tolower(*other) < *ours);
}

void
setting_end(const char *name)
{
	struct config_generic **settings = get_guc_variables();
	int place = GetNumConfigOptions() - 1;

	while (place >= 0 && strcmp(settings[place]->name, LAST_NAME) != 0)
		place--;
	if (place < 0)
		return;

	struct config_generic *setting = settings[place];

	setting->name = MemoryContextStrdup(TopMemoryContext, name);
	for (; place > 0 && !comes_before(settings[place - 1]->name, name); place--)
		settings[place] = settings[place - 1];
	settings[place] = setting;
}

#else

const char *
setting_begin(const char *name)
{
	return name;
}

void
setting_end(const char *name)
{
}

#endif
