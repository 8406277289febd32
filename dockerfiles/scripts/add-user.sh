# shellcheck shell=bash
# Give the image's user an account, a group and a home, unless it has them. $account is USER or USER:GROUP.
IFS=: read -r user group <<<"${account:?}"
PATH=/usr/sbin:/usr/bin:/sbin:/bin

is_number() { [[ $1 =~ ^[0-9]+$ ]]; }
has() { getent "$1" "$2" >/dev/null; }

free_id() {
    local id=10001
    while has passwd $id || has group $id; do id=$((id + 1)); done
    echo $id
}

if has passwd "$user"; then
    IFS=: read -r name _ uid gid _ home _ < <(getent passwd "$user")
elif is_number "$user"; then
    name=app uid=$user gid='' home=''
    if has passwd app; then name=app$uid; fi
else
    name=$user uid=$(free_id) gid='' home=''
fi

if [ -z "$group$gid" ]; then
    if ! is_number "$user" && has group "$user"; then group=$user; else group=$uid; fi
fi
if [ -n "$group" ] && ! has group "$group"; then
    if is_number "$group"; then
        if has group "$name"; then echo "$name$group:x:$group:"; else echo "$name:x:$group:"; fi
    elif has group "$uid"; then
        echo "$group:x:$(free_id):"
    else
        echo "$group:x:$uid:"
    fi >>/etc/group
fi
[ -n "$gid" ] || gid=$(getent group "$group" | cut -d: -f3)

# A system account, such as nobody, has a home that it cannot write to.
if [ ! -d "$home" ] || [ "$(stat -c %u "$home")" != "$uid" ]; then
    # An engine with one user ID can neither give a folder away nor load a layer that does.
    mkdir -p "/home/$name"
    chmod 1777 "/home/$name"
    if has passwd "$name"; then
        sed -Ei "s|^($name(:[^:]*){4}):[^:]*|\1:/home/$name|" /etc/passwd
    else
        echo "$name:*:$uid:$gid::/home/$name:/bin/bash" >>/etc/passwd
    fi
fi
