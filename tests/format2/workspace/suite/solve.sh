chmod 600 key && ln -s key link && mkdir logs && git add . && git commit -qm Second
