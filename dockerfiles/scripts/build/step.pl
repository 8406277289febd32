# Carry out one Run step: run its scripts, then make what they did the same on every build.
#
#     step.pl [--output] [--save] SCRIPT[=ARGUMENT]...
#
# The result is what changed in the container or, with --output, what is under /tmp/envbuild/staged.
# --save also packs it into /tmp/envbuild/result.tar. This is Perl because every Debian has it.
use strict;
use warnings;
use POSIX ();

my ($IN, $WORK, $PREFIX) = ('/envbuild', '/tmp/envbuild', '/opt/conda');
# 2000-01-01. Zip files cannot hold a time before 1980.
my $EPOCH = 946684800;
my $TOOLS = '/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin';
# Engines put these into every container, and the loader's cache is left to the last layer.
my @UNSEEN = ($IN, $WORK, qw(/proc /sys /dev /etc/hosts /etc/hostname /etc/resolv.conf /etc/mtab /etc/ld.so.cache));
# What records a moment or a machine, and keys, which must never be shared.
my $SCRUBBED = any_of(qw(
    /tmp/* /run/* /var/lib/dpkg/*-old /var/cache/debconf/*-old /var/cache/ldconfig/aux-cache /var/cache/apt/*.bin
    /var/cache/fontconfig/* /var/cache/man/* /var/lib/dbus/machine-id /etc/machine-id /etc/ssh/ssh_host_*
    /etc/passwd- /etc/group- /etc/shadow- /etc/gshadow- /etc/subuid- /etc/subgid-
    /etc/ssl/private/ssl-cert-snakeoil.key /etc/ssl/certs/ssl-cert-snakeoil.pem
    /var/log/dpkg.log /var/log/alternatives.log /var/log/apt/* /var/log/fontconfig.log /var/log/faillog /var/log/lastlog
));

sub lines_of {
    open my $file, '<', $_[0] or return;
    chomp(my @lines = <$file>);
    return @lines;
}

sub write_list {
    my ($path, @names) = @_;
    open my $file, '>', $path or die "$path: $!\n";
    print {$file} map { "$_\0" } @names and close $file or die "$path: $!\n";
}

# Runs one of our own tools, and returns its output, split at zeros.
sub tool {
    local ($ENV{PATH}, $/) = ($TOOLS, "\0");
    open my $output, '-|', @_ or die "cannot run $_[0]: $!\n";
    chomp(my @parts = <$output>);
    close $output or die "$_[0] failed\n";
    return @parts;
}

# One expression for shell patterns in which * also matches /.
sub any_of {
    my %wild = ('*' => '.*', '?' => '.');
    my $translated = sub {
        $_[0] =~ s{\[(!?)(\]?[^\]]*)\]|(.)}{
            defined $3 ? $wild{$3} // quotemeta $3 : '[' . ($1 && '^') . join('-', map {quotemeta} split /-/, $2, -1) . ']'
        }gesr;
    };
    my $choices = join '|', map { $translated->($_) } @_;
    return @_ ? qr/\A(?:$choices)\z/s : qr/(?!)/;
}

# Each path with its kind, mode and owner. A file's status time shows any change, even one that keeps its size and time.
sub snapshot {
    my ($root) = @_;
    my @unseen = $root ? () : ('(', (map { ('-path', $_, '-o') } @UNSEEN), '-false', ')', '-prune', '-o');
    my @listed = ('-type', 'd', '-printf', '/%P\0d %m %U:%G\0', '-o', '-printf', '/%P\0%y %m %U:%G %s %C@\0');
    return { tool('find', "$root/", '-xdev', '-mindepth', 1, @unseen, @listed) };
}

sub parent { return $_[0] =~ s{/[^/]*\z}{}r }

# Remove leftovers, and the new paths that the component prunes. Returns the other paths.
sub without_unwanted {
    my ($root, $before, $after, @paths) = @_;
    my @patterns = lines_of("$IN/prune");
    my ($pruned, $spared) = (any_of(grep { !/^!/ } @patterns), any_of(map { /^!(.*)/ } @patterns));
    my (%is_pruned, @kept, @unwanted);
    my $is_pruned = sub {
        for (my $path = $_[0]; length $path; $path = parent($path)) {
            return 1 if $is_pruned{$path} //= $path =~ $pruned && $path !~ $spared;
        }
    };
    for my $path (@paths) {
        my $is_new = !$before->{$path};
        my $goes = $after->{$path} !~ /^[fdl]/
            || $path =~ $SCRUBBED && ($is_new || $after->{$path} !~ /^d/)
            || $is_new && ($is_pruned->($path) || $path =~ m{^/var/log/} && $after->{$path} =~ /^f/);
        push @{ $goes ? \@unwanted : \@kept }, $path;
    }
    for my $path (reverse @unwanted) {
        $after->{$path} =~ /^d/ ? rmdir "$root$path" : unlink "$root$path";
        delete $after->{$path};
    }
    return @kept;
}

# Returns the paths that it adds.
sub compile_bytecode {
    my ($root, @sources) = @_;
    return if !@sources || !-x "$PREFIX/bin/python3";
    write_list("$WORK/batches", map { ($sources[$_], ($_ + 1) % 100 ? () : '') } 0 .. $#sources);
    my @made = tool('bash', "$IN/bytecode.sh", 'files', "$WORK/batches", "$root/");
    return map { (parent($_), $_) } @made;
}

# One owner, and no setuid or setgid bit. fakeroot leaves every file writable by its owner, so all builds do.
sub normalise {
    my ($root, $path, $state) = @_;
    my ($kind, $octal, $owner) = split / /, $state;
    POSIX::lchown(0, 0, "$root$path") if $owner ne '0:0';
    return if $kind eq 'l';
    my $mode = oct($octal) & 01777 | 0600;
    $mode |= $kind eq 'd' || $mode & 0111 ? 0555 : 0444 if !($mode & 04) && $path =~ m{^\Q$PREFIX\E/};
    chmod $mode, "$root$path" or die "$path: $!\n" if $mode != oct $octal;
}

my %option;
$option{ substr shift, 2 } = 1 while $ARGV[0] =~ /^--/;
my $root = $option{output} ? "$WORK/staged" : '';
%ENV = (
    (map { split /=/, $_, 2 } lines_of("$IN/variables")),
    HOME => "$WORK/home", TZ => 'UTC', LC_ALL => 'C.UTF-8', DEBIAN_FRONTEND => 'noninteractive',
    SOURCE_DATE_EPOCH => $EPOCH, PYTHONHASHSEED => 0, PYTHONDONTWRITEBYTECODE => 1,
);
umask 022;
chdir '/';
mkdir for $WORK, "$WORK/home", "$WORK/staged";

my $before = $root ? {} : snapshot('');
# The layer's pruned files are lent to its scripts. Being new, they go again below.
my @lent_folders;
if (-e "$IN/pruned.tar") {
    my @lent = map { split /\n/ } tool('tar', '--quoting-style=literal', '-tf', "$IN/pruned.tar");
    @lent_folders = grep { m{/\z} && !-e } map {"/$_"} @lent;
    tool('tar', '-C', '/', '-xf', "$IN/pruned.tar", '--skip-old-files', '--keep-directory-symlink');
}
for (@ARGV) {
    my ($script, @arguments) = split /=/;
    system('/bin/bash', "$IN/$script", @arguments) == 0 or exit 1;
}
# bytecode.sh packs its own result.
exit if -e "$WORK/result.tar";

my $after = snapshot($root);
my @changed = grep { $after->{$_} ne ($before->{$_} // '') } sort keys %$after;
@changed = without_unwanted($root, $before, $after, @changed);
my %emptied = map { s{/\z}{}r => 1 } $root ? () : grep { rmdir } reverse @lent_folders;
@changed = grep { !$emptied{$_} } @changed;
my @files = grep { $after->{$_} =~ /^f/ } @changed;
tool('perl', "$IN/java-certificates.pl", "$root$_") for grep { $_ eq '/etc/ssl/certs/java/cacerts' } @files;
if ($root && -e "$IN/strip" && -x '/usr/bin/strip') {
    # These were compiled just now, so binutils is here and can be trusted with them.
    my @programs = grep { m{^\Q$PREFIX\E/} && (-x "$root$_" || m{\.so[^/]*\z}) && -B "$root$_" } @files;
    system '/usr/bin/strip', '--strip-debug', map {"$root$_"} @programs if @programs;
}
normalise($root, $_, $after->{$_}) for @changed;
my @sources = grep {m{^\Q$PREFIX\E/lib/python3.*\.py\z}s} @files;
# Before Python 3.7, bytecode names its source's time. A replaced file keeps today's, or an engine could miss it.
utime $EPOCH, $EPOCH, map {"$root$_"} grep { !$before->{$_} } @sources;
my %result = map { $_ => 1 } @changed, compile_bytecode($root, @sources);

if (!$option{save}) {
    tool('rm', '-rf', $WORK);
    exit;
}
# A path that is gone, or is now of another kind, is listed only if the folder around it is still there.
my @deleted = grep { substr($after->{$_} // '', 0, 1) ne substr $before->{$_}, 0, 1 } sort keys %$before;
write_list("$WORK/.deleted", grep { !length parent($_) || ($after->{ parent($_) } // '') =~ /^d/ } @deleted);
write_list("$WORK/changed", map {".$_"} sort keys %result);
tool('tar', '-cf', "$WORK/result.tar", '--format=gnu', '--numeric-owner', '--no-recursion',
    '-C', $WORK, '.deleted', '-C', "$root/", '--null', '-T', "$WORK/changed");
