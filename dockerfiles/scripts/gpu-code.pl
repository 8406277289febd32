# List the GPU code in the ELF files under the given folders: a line for each file, with its targets.
# `sm_70` is machine code, and `compute_70` is PTX.
use strict;
use warnings;

my $FATBIN_MAGIC = 0xBA55ED50;
my %KINDS = (1 => 'compute', 2 => 'sm');
# Linkers add an empty module for their default target, of about 600 bytes. It runs nothing.
my $EMPTY_BYTES = 1536;

sub bytes {
    my ($file, $offset, $length) = @_;
    sysseek($file, $offset, 0) or return;
    my $read = sysread($file, my $data, $length) // 0;
    return $read == $length ? $data : undef;
}

sub fatbin_section {
    my ($file) = @_;
    my $header = bytes($file, 0, 64) // return;
    return if substr($header, 0, 6) ne "\x7fELF\x02\x01";
    my ($offset, $size, $count, $names_at) = unpack 'x40 Q< x10 v v v', $header;
    return if $size != 64 || $names_at >= $count;
    my $table = bytes($file, $offset, $size * $count) // return;
    my @sections = map { [unpack 'V x20 Q< Q<', substr($table, $_ * $size, $size)] } 0 .. $count - 1;
    my $names = $sections[$names_at][1];
    for my $section (@sections) {
        my ($name, $start, $length) = @$section;
        return $start, $start + $length if (bytes($file, $names + $name, 11) // '') eq ".nv_fatbin\0";
    }
    return;
}

sub targets {
    my ($file, $at, $end) = @_;
    my %found;
    while ($at < $end) {
        my ($kind, $header, $payload, $target) = unpack 'v x2 V Q< x12 V', bytes($file, $at, 32) // last;
        last if $header < 32;
        $found{"$KINDS{$kind}_$target"} = 1 if $KINDS{$kind} && $payload > $EMPTY_BYTES;
        $at += $header + $payload;
    }
    return keys %found;
}

open my $paths, '-|', 'find', @ARGV, qw{-xdev -type f -size +8k ( -name *.so* -o -perm -u+x ) -print0} or die $!;
local $/ = "\0";
while (my $path = <$paths>) {
    chomp $path;
    open my $file, '<:raw', $path or next;
    my ($at, $end) = fatbin_section($file) or next;
    my %all;
    while ($at < $end) {
        my ($magic, $header, $size) = unpack 'V x2 v Q<', bytes($file, $at, 16) // last;
        if ($magic != $FATBIN_MAGIC || $header < 16) {
            # Linkers pad between fat binaries.
            $at += 8 - $at % 8;
            next;
        }
        $all{$_} = 1 for targets($file, $at + $header, $at + $header + $size);
        $at += $header + $size;
    }
    print "code\t", $path =~ tr/\t\n/  /r, "\t", join(' ', sort keys %all), "\n" if %all;
}
print "done\n";
