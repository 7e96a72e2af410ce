/* A USB camera at /dev/video7 with its metadata node at /dev/video8, for LD_PRELOAD under FFmpeg's own V4L2 code.
 *
 * WEBCAM_DIR holds picture.jpg, its MJPEG frame. While a file named "unplugged" or "frozen" is there, so is the
 * camera. If there is one named "impatient", reads never block. Raw 720p has only 10 frames a second.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/videodev2.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define COUNT 8
#define ROOM (1280 * 720 * 2)

static int camera = -1, metadata = -1, waits, dead, jpeg, wide, queued[COUNT];
static long taken;

static const char *named(const char *name) {
    static __thread char path[4096];
    snprintf(path, sizeof path, "%s/%s", getenv("WEBCAM_DIR"), name);
    return path;
}

static int is(const char *state) { return !access(named(state), F_OK); }
static int rate(void) { return wide && !jpeg ? 10 : 30; }
static int width(void) { return wide ? 1280 : 320; }
static int height(void) { return wide ? 720 : 240; }

static int opened(const char *symbol, const char *path, int flags, va_list rest) {
    int is_camera = !strcmp(path, "/dev/video7");
    if (!is_camera && strcmp(path, "/dev/video8"))
        return ((int (*)(const char *, int, ...))dlsym(RTLD_NEXT, symbol))(path, flags, va_arg(rest, int));
    if (is("unplugged") || (is_camera && camera >= 0)) {
        errno = is("unplugged") ? ENOENT : EBUSY;
        return -1;
    }
    int file = memfd_create("webcam", 0);
    if (ftruncate(file, COUNT * ROOM)) abort();
    if (!is_camera) return metadata = file;
    waits = !(flags & O_NONBLOCK), dead = 0;
    memset(queued, 0, sizeof queued);
    return camera = file;
}

int open(const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    return opened("open", path, flags, rest);
}

int open64(const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    return opened("open64", path, flags, rest);
}

int close(int file) {
    /* Anyone who still points into the buffers now gets SIGBUS. */
    if (file == camera && !ftruncate(file, 0)) camera = -1;
    if (file == metadata) metadata = -1;
    return ((int (*)(int))dlsym(RTLD_NEXT, "close"))(file);
}

static int capture(struct v4l2_buffer *buffer) {
    static unsigned char picture[ROOM];
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    long tick = now.tv_sec * rate() + now.tv_nsec * rate() / 1000000000;
    int slot = 0;
    while (slot < COUNT && !queued[slot]) slot++;
    if (tick == taken || slot == COUNT || is("frozen")) return EAGAIN;
    size_t size = 2 * width() * height();
    memset(picture, 128, size);
    if (jpeg) {
        FILE *file = fopen(named("picture.jpg"), "rb");
        size = fread(picture, 1, ROOM, file);
        fclose(file);
    }
    if (pwrite(camera, picture, size, slot * ROOM) < 0) abort();
    taken = tick, queued[slot] = 0;
    buffer->index = slot, buffer->bytesused = size, buffer->flags = V4L2_BUF_FLAG_TIMESTAMP_MONOTONIC;
    buffer->timestamp.tv_sec = tick / rate(), buffer->timestamp.tv_usec = tick % rate() * 1000000 / rate();
    return 0;
}

static int serve(int file, unsigned request, void *data) {
    struct v4l2_buffer *buffer = data;
    if ((dead |= is("unplugged"))) return ENODEV;
    if (request == VIDIOC_QUERYCAP) {
        struct v4l2_capability *can = memset(data, 0, sizeof *can);
        can->capabilities = V4L2_CAP_VIDEO_CAPTURE | V4L2_CAP_META_CAPTURE | V4L2_CAP_STREAMING | V4L2_CAP_DEVICE_CAPS;
        can->device_caps = V4L2_CAP_STREAMING | (file == camera ? V4L2_CAP_VIDEO_CAPTURE : V4L2_CAP_META_CAPTURE);
    } else if (request == VIDIOC_S_FMT || request == VIDIOC_G_FMT) {
        struct v4l2_pix_format *format = &((struct v4l2_format *)data)->fmt.pix;
        if (request == VIDIOC_S_FMT) jpeg = format->pixelformat == V4L2_PIX_FMT_MJPEG, wide = format->width > 800;
        format->width = width(), format->height = height(), format->field = V4L2_FIELD_NONE;
        format->pixelformat = jpeg ? V4L2_PIX_FMT_MJPEG : V4L2_PIX_FMT_YUYV;
    } else if (request == VIDIOC_S_PARM || request == VIDIOC_G_PARM) {
        struct v4l2_captureparm *timing = &((struct v4l2_streamparm *)data)->parm.capture;
        timing->capability = V4L2_CAP_TIMEPERFRAME, timing->timeperframe = (struct v4l2_fract){1, rate()};
    } else if (request == VIDIOC_REQBUFS) {
        ((struct v4l2_requestbuffers *)data)->count = COUNT;
    } else if (request == VIDIOC_QUERYBUF) {
        buffer->length = ROOM, buffer->m.offset = buffer->index * ROOM;
    } else if (request == VIDIOC_QBUF) {
        queued[buffer->index] = 1;
    } else if (request == VIDIOC_DQBUF) {
        return capture(buffer);
    } else if (request == VIDIOC_G_INPUT) {
        *(int *)data = 0;
    } else if (request != VIDIOC_S_INPUT && request != VIDIOC_ENUMINPUT && request != VIDIOC_STREAMON &&
               request != VIDIOC_STREAMOFF) {
        return ENOTTY;
    }
    return 0;
}

int ioctl(int file, unsigned long request, ...) {
    va_list rest;
    va_start(rest, request);
    void *data = va_arg(rest, void *);
    if (file < 0 || (file != camera && file != metadata) || _IOC_TYPE(request) != 'V')
        return ((int (*)(int, unsigned long, ...))dlsym(RTLD_NEXT, "ioctl"))(file, request, data);
    int error;
    while ((error = serve(file, request, data)) == EAGAIN && waits && !is("impatient")) usleep(1000);
    errno = error;
    return error ? -1 : 0;
}
