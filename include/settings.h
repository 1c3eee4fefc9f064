/*
 * Defines the library's settings.
 */
#ifndef COLUMNAR_SETTINGS_H
#define COLUMNAR_SETTINGS_H

#include "compat.h"

#include "utils/guc.h"

/* Calls DefineCustom<Type>Variable(). */
#define DEFINE_SETTING(Type, name, ...)                                                            \
	(DefineCustom##Type##Variable(setting_begin(name), __VA_ARGS__), setting_end(name))

/* For that macro. The first returns the name to define the setting under. */
extern const char *setting_begin(const char *name);
extern void setting_end(const char *name);

#endif
