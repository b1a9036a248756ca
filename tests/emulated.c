/* Criterion starts its own executable anew for each test, which the kernel refuses if that is for
 * another processor. Linked into a cross build, this sends each such start through the qemu that
 * REGRAFT_EMULATOR names, as scripts/arm does. */
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

int execve(const char *path, char *const argv[], char *const envp[])
{
    const char *qemu = getenv("REGRAFT_EMULATOR"), *sysroot = getenv("QEMU_LD_PREFIX");
    if (!qemu || !sysroot)
        return (int)syscall(SYS_execve, path, argv, envp);
    const char *words[] = {qemu, "-L", sysroot, "-0", argv[0], path, NULL};
    return (int)syscall(SYS_execve, qemu, words, envp);
}
