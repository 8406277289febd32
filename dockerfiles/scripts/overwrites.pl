# For the `versions` check: find the paths that several packages wrote with different bytes.
#
#     overwrites.pl PREFIX
#
# It reads conda's and pip's records, so it also works on a pulled image. dpkg refuses such packages itself.
# It prints `overwritten`, the path, the package that lost it and the one whose file is there, with tabs between.
use strict;
use warnings;

my ($prefix) = @ARGV;
my $STRING = qr/"(?:[^"\\]++|\\.)*+"/;
my $BASE64 = join '', 'A' .. 'Z', 'a' .. 'z', 0 .. 9, '-', '_';
my %claims;

sub content {
    open my $file, '<:raw', $_[0] or return '';
    local $/;
    return <$file>;
}

sub hex_of {
    my $bits = join '', map { sprintf '%06b', index $BASE64, $_ } split //, $_[0];
    return unpack 'H64', pack 'B*', $bits;
}

# A record has a file's hash from before and after conda wrote the prefix into it, or none for an entry point.
sub claim {
    my ($path, $package, @hashes) = @_;
    1 while $path =~ s{/(?!\.\./)[^/]+/\.\./}{/};
    $claims{$path}{$package} = \@hashes if $path !~ /\.pyc\z/;
}

sub listing {
    opendir my $folder, $_[0] or return;
    return map {"$_[0]/$_"} sort grep {/$_[1]/} readdir $folder;
}

for my $record (listing("$prefix/conda-meta", qr/\.json\z/)) {
    my ($name, $version) = $record =~ m{([^/]+)-([^-]+)-[^-]+\z} or next;
    for my $row (content($record) =~ /\{(?:[^{}"]++|$STRING)*+\}/g) {
        my ($path) = $row =~ /"_path":\s*"((?:[^"\\]|\\.)*)"/ or next;
        claim("$prefix/$path", "$name $version", $row =~ /"sha256\w*":\s*"(\w+)"/g) if $row !~ /"directory"/;
    }
}
# lib/python3.1 is a link to lib/python3.11.
for my $about (map { listing("$_/site-packages", qr/\.dist-info\z/) } grep { !-l } listing("$prefix/lib", qr/^python/)) {
    next if $claims{"$about/METADATA"};
    my ($site, $name, $version) = $about =~ m{\A(.*)/([^/]+)-([^-/]+)\.dist-info\z} or next;
    for (split /\r?\n/, content("$about/RECORD")) {
        my ($path, $hash) = /\A"?(.+?)"?,sha256=([\w-]+),/ or next;
        claim($path =~ m{^/} ? $path : "$site/$path", "$name $version", $hash);
    }
}

for my $path (sort grep { keys %{ $claims{$_} } > 1 && -f } keys %claims) {
    my %hashes = map { $_ => { map { (length == 64 ? $_ : hex_of($_)) => 1 } @{ $claims{$path}{$_} } } } keys %{ $claims{$path} };
    open my $sum, '-|', 'sha256sum', $path or die "cannot run sha256sum: $!\n";
    my ($actual) = <$sum> =~ /(\w{64})/;
    my @packages = sort keys %hashes;
    my ($winner) = ((grep { $hashes{$_}{$actual} } @packages), (grep { !%{ $hashes{$_} } } @packages), $packages[-1]);
    for my $loser (grep { $_ ne $winner } @packages) {
        next if grep { $hashes{$winner}{$_} } keys %{ $hashes{$loser} };
        print join("\t", 'overwritten', $path =~ tr/\t/ /r, $loser, $winner), "\n";
    }
}
