"""A machine that forbids a system call, such as ptrace, as some containers do."""

import subprocess

_FORBID = r"""
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>
int main(int count, char **words) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, FORBIDDEN, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {4, rules};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program)) return 99;
    return execv(words[1], words + 1);
}
"""


def without_ptrace(folder):
    return without_system_call("ptrace", folder)


def without_system_call(name, folder):
    """A program that runs its arguments under a real seccomp filter."""
    subprocess.run(
        ["cc", "-xc", f"-DFORBIDDEN=SYS_{name}", "-o", folder / "forbid", "-"], input=_FORBID, text=True, check=True
    )
    return folder / "forbid"
