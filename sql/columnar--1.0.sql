\echo Use "CREATE EXTENSION columnar" to load this file. \quit
