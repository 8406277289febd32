# Give every certificate in Java's trust store one time, in place of the moment at which it was added.
use strict;
use warnings;

my ($path) = @ARGV;
my ($JKS, $CERTIFICATE, $PASSWORD) = (0xFEEDFEED, 2, 'changeit');

open my $in, '<:raw', $path or die "$path: $!\n";
my $store = do { local $/; <$in> };

# A store ends with a SHA-1 of its password, a fixed phrase and its content.
sub signed {
    my ($content) = @_;
    open my $scratch, '>:raw', '/tmp/envbuild/cacerts' or die "$!\n";
    print {$scratch} pack('n*', unpack 'C*', $PASSWORD), 'Mighty Aphrodite', $content and close $scratch or die "$!\n";
    return $content . pack 'H40', `sha1sum /tmp/envbuild/cacerts`;
}

# Any other format or password, and any store that holds a key, is the user's own.
exit if length $store < 32;
my ($magic, $version, $count) = unpack 'N3', $store;
exit if $magic != $JKS || $version != 2 || signed(substr $store, 0, -20) ne $store;
my ($at, %entries) = (12);
for (1 .. $count) {
    exit if unpack("\@$at N", $store) != $CERTIFICATE;
    (my ($alias, $type, $certificate), $at) = unpack "\@$at x4 n/a x8 n/a N/a .", $store;
    $entries{$alias} = pack 'N n/a Q> n/a N/a', $CERTIFICATE, $alias, 1000 * $ENV{SOURCE_DATE_EPOCH}, $type, $certificate;
}
open my $out, '>:raw', $path or die "$path: $!\n";
print {$out} signed(join '', substr($store, 0, 12), @entries{ sort keys %entries }) and close $out or die "$path: $!\n";
