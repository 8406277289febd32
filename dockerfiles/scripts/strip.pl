# Cut the debugging sections off the given ELF files. Symbols stay, so a backtrace still has names.
# binutils' strip lays a file out anew, which is known to break libraries that patchelf has edited, as it has
# most in wheels. This moves only what lies behind the last loaded byte.
use strict;
use warnings;
use List::Util qw(max);

my $NOBITS = 8;

sub bytes {
    my ($file, $offset, $length) = @_;
    sysseek($file, $offset, 0) or return;
    my $read = sysread($file, my $data, $length) // 0;
    return $read == $length ? $data : undef;
}

sub strip {
    my ($path) = @_;
    open my $file, '<:raw', $path or die "$path: $!";
    my $header = bytes($file, 0, 64) // return;
    return if substr($header, 0, 6) ne "\x7fELF\x02\x01";
    my ($segments_at, $table_at, $segments, $count, $names_index) = unpack 'x32 Q< Q< x8 v x2 v v', $header;
    return if !$segments || $names_index >= $count;
    my $layout = bytes($file, $segments_at, 56 * $segments) // return;
    my $table = bytes($file, $table_at, 64 * $count) // return;
    my $loaded = max $segments_at + length $layout,
        map { my ($start, $length) = unpack 'x8 Q< x16 Q<', $_; $start + $length } unpack '(a56)*', $layout;

    my @sections = map {
        my %section;
        @section{qw(name type flags address start size link info align entry)} = unpack 'V V Q<4 V V Q<2', $_;
        \%section
    } unpack '(a64)*', $table;
    my $names = bytes($file, @{ $sections[$names_index] }{qw(start size)}) // return;
    my @stored = grep { $_->{type} != $NOBITS && $_->{size} } @sections;
    my @movable = grep { $_->{start} >= $loaded } @stored;
    my $kept = max $loaded, map { $_->{start} + $_->{size} } grep { $_->{start} < $loaded } @stored;
    # Some programs carry data of their own behind the sections.
    return if -s $file != max $table_at + length $table, map { $_->{start} + $_->{size} } @stored;

    my ($tail, $cut) = ('', 0);
    for my $section (@movable) {
        my $content = '';
        if (substr($names, $section->{name}) =~ /^\.debug_/) {
            # An empty entry stays, since symbols name their sections by number.
            @$section{qw(type flags size)} = ($NOBITS, 0, 0);
            $cut = 1;
        } else {
            $content = bytes($file, @$section{qw(start size)}) // return;
        }
        $tail .= "\0" x (-($kept + length $tail) % max 8, $section->{align});
        $section->{start} = $kept + length $tail;
        $tail .= $content;
    }
    return if !$cut;
    $tail .= "\0" x (-($kept + length $tail) % 8);
    substr($header, 40, 8) = pack 'Q<', $kept + length $tail;
    $tail .= pack 'V V Q<4 V V Q<2', @$_{qw(name type flags address start size link info align entry)} for @sections;

    chmod((stat $file)[2] & 07777 | 0200, $path);
    open my $out, '+<:raw', $path or die "$path: $!";
    print {$out} $header and seek $out, $kept, 0 and print {$out} $tail and truncate $out, $kept + length $tail
        and close $out or die "$path: $!";
}

strip($_) for @ARGV;
