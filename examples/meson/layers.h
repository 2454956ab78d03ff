#pragma once

#ifdef __cplusplus
extern "C" {
#endif

void tracker_draw(int vertices);
void tracker_swap(void);

void driver_upload(int bytes);
void driver_submit(void);

#ifdef __cplusplus
}
#endif
