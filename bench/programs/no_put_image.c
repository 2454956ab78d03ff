/* Preloaded, it drops the pictures that Mesa sends to the X server, which shows what sending them costs. */
int xcb_put_image(void);
int XShmPutImage(void);

int xcb_put_image(void)
{
    return 0;
}

int XShmPutImage(void)
{
    return 1;
}
