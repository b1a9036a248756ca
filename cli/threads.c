/* How the command's threads wait for each other.
 *
 * By default GNU OpenMP spins for milliseconds. A new thread often starts on the core of the one
 * that is spinning for it, and on a busy machine any thread may, so a short run loses a third of
 * its time. The user's own settings win. */
#include <stdlib.h>

__attribute__((constructor(101))) static void spin_briefly(void)
{
    if (!getenv("OMP_WAIT_POLICY"))
        setenv("GOMP_SPINCOUNT", "500", 0);
}
