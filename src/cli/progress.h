/* A line on standard error, if that is a terminal, for work that has taken more than a second. */
#pragma once

void progress_start(void);
void progress_set(const char *activity, double fraction); /* static text; a negative fraction is not shown */
void progress_stop(void);                                 /* erases the line */
