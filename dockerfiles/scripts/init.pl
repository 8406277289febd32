# The first process of `envbuild run`. Process 1 ignores every signal that it has no handler for, so the command
# cannot be it; and an engine's own --init needs a program that many Podman installations lack.
use strict;
use warnings;
use POSIX ();

# The engine can size the terminal only after the start, by when the command may have looked.
if (my $size = delete $ENV{ENVBUILD_TERMINAL}) {
    my $TIOCSWINSZ = 0x5414;
    my $window = pack 'S4', split(/x/, $size), 0, 0;
    ioctl STDIN, $TIOCSWINSZ, $window;
}

my @to_group = qw(INT QUIT HUP);
my @to_command = qw(TERM USR1 USR2);
my $all = POSIX::SigSet->new;
$all->fillset;
POSIX::sigprocmask(POSIX::SIG_BLOCK, $all);

my $child = fork // die "envbuild: cannot start the command: $!\n";
POSIX::setpgid($child, $child);
if (!$child) {
    POSIX::tcsetpgrp(0, $$) if POSIX::isatty(0);
    POSIX::sigprocmask(POSIX::SIG_UNBLOCK, $all);
    no warnings 'exec';
    exec { $ARGV[0] } @ARGV;
    my $absent = $! == POSIX::ENOENT;
    print STDERR "envbuild: $ARGV[0]: ", $absent ? 'command not found' : $!, "\n";
    POSIX::_exit($absent ? 127 : 126);
}

# A terminal sends its signals to the whole job, and `kill` to one process.
$SIG{$_} = sub { kill $_[0], -$child } for @to_group;
$SIG{$_} = sub { kill $_[0], $child } for @to_command;
POSIX::sigprocmask(POSIX::SIG_UNBLOCK, $all);

while (my $ended = waitpid -1, POSIX::WUNTRACED) {
    next if $ended != $child;
    my $status = ${^CHILD_ERROR_NATIVE};
    exit POSIX::WEXITSTATUS($status) if POSIX::WIFEXITED($status);
    exit 128 + POSIX::WTERMSIG($status) if POSIX::WIFSIGNALED($status);
    # After Ctrl-Z there is no shell here that could bring it back.
    kill 'CONT', -$child if POSIX::WSTOPSIG($status) == POSIX::SIGTSTP;
}
