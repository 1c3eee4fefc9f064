/*
 * Plans ORDER BY ... LIMIT over batches as ColumnarTopN.
 */
#ifndef COLUMNAR_PLAN_TOPN_PATH_H
#define COLUMNAR_PLAN_TOPN_PATH_H

extern void topn_path_init(void);

#endif
